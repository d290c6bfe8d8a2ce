#pragma once

#include <optional>
#include <vector>

#include "base/error.h"
#include "model/change.h"
#include "model/progress/table_copy.h"

namespace tandem {

// A change cannot be reconciled with a table whose ranges were copied at different positions.
class NeedsNewCopy : public Error {
 public:
  NeedsNewCopy(TableName table, std::string_view why)
      : Error(ErrorKind::transient, fmt::format("{} must be copied again: {}", table.to_string(), why)),
        table_(std::move(table)) {}

  const TableName& table() const { return table_; }

 private:
  TableName table_;
};

// Joins the stream to a table's copy: passes what the copied rows do not show yet.
class CopyFilter {
 public:
  explicit CopyFilter(TableCopy copy) : copy_(std::move(copy)), newest_(copy_.newest_position()) {}

  const TableCopy& copy() const { return copy_; }

  // What remains of the change, if anything. An update that moves a row between a range that shows it
  // and one that does not becomes a delete or an insert. The result may view this filter.
  std::optional<Change> pass(const TransactionHeader& transaction, const Change& change);

 private:
  bool is_news(const TransactionHeader& transaction, Position copied_at) const;
  bool is_news(const TransactionHeader& transaction, const Value& key) const;

  TableCopy copy_;
  Position newest_;
  std::vector<Value> whole_row_;
};

}  // namespace tandem
