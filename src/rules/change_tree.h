#pragma once

#include "base/tree.h"
#include "model/change.h"
#include "model/owned_row.h"

// Changes as handlers and subscribers see them, and as users write them; see docs/handlers.md.

namespace tandem {

Tree tree_of(const Value& value, LogicalType type);
// By column name, without the values that were not sent or are known only by their digests.
Tree tree_of(const TableSchema& table, Row row);

// A row change to the table of that name, or a message. `origin` is a database's name.
Tree tree_of(const TransactionHeader& transaction, std::string_view origin, const Change& change,
             const TableName& table);
// Adds the transaction's position, commit time, origin, tag and attributes, unless `event` has them already.
void add_transaction(Tree& event, const TransactionHeader& transaction, std::string_view origin);

// A row change that a user or a handler has written as a tree. Invalid input throws a `rejected` error.
class Draft {
 public:
  // `tree` must outlive it.
  explicit Draft(const Tree& tree);

  Operation operation() const { return operation_; }
  // As it was written. Empty if it was not.
  std::string_view table() const { return tree_.text_of("table"); }
  bool is_for(const TableName& table) const;
  // The columns that the draft has values for.
  std::vector<std::string> columns() const;
  // Whether `table` has all of those and, for an insert, no others.
  bool fits(const TableSchema& table) const;

  // A value that equals `original`'s keeps its exact bytes. The result points into this draft.
  Change change_for(const SharedSchema& schema, const Change* original);

 private:
  const Tree* image(std::string_view name) const;
  OwnedRow row_for(const Tree* image, const TableSchema& table, const Change* original) const;

  const Tree& tree_;
  Operation operation_ = Operation::insert;
  OwnedRow before_;
  OwnedRow after_;
};

// A row of one value, for a column of that type or, with `dynamic`, for an SQL parameter.
OwnedRow value_in(const Tree& tree, LogicalType type);

}  // namespace tandem
