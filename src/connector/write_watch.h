#pragma once

#include <set>

#include "model/table_schema.h"

namespace tandem {

// Triggers on a target that notice any write but an apply's. They let a cutover trust what was compared
// earlier. A table that cannot be watched is simply never among the unwritten.
class WriteWatch {
 public:
  virtual ~WriteWatch() = default;

  // Before the tables are compared.
  virtual void start(const std::set<TableName>& tables) = 0;
  // After they were found equal.
  virtual void confirm() = 0;
  // Those that nobody has written since a start() that was confirmed.
  virtual std::set<TableName> unwritten() = 0;
  virtual void remove() = 0;
};

}  // namespace tandem
