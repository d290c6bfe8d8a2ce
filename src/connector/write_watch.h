#pragma once

#include <set>

#include "model/table_schema.h"

namespace tandem {

// Triggers on a target that notice every write except an apply's. They let a cutover trust an earlier
// comparison. A table that cannot be watched always counts as written.
class WriteWatch {
 public:
  virtual ~WriteWatch() = default;

  // Before the tables are compared.
  virtual void start(const std::set<TableName>& tables) = 0;
  // After they were found equal.
  virtual void confirm() = 0;
  // The tables that nobody has written since a start() that was confirmed.
  virtual std::set<TableName> unwritten() = 0;
  virtual void remove() = 0;
};

}  // namespace tandem
