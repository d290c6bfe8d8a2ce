#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "model/change.h"

namespace tandem {

// How the target's table constrains the columns of a source schema.
struct TableLayout {
  // What finds one row, in the order of its index. Empty if rows are found by all their values.
  std::vector<size_t> key;
  // The columns under any other unique index or exclusion constraint. Changes to them keep their order.
  std::vector<size_t> constrained;
};

// Each image is null, or has one value for each column of the schema.
struct RowChange {
  // Holds the old key. Any other value that was sent must be found in the row too.
  const Value* before = nullptr;
  // Values that were not sent stay as they are.
  const Value* after = nullptr;
};

// Loading rows needs no index to find them by, and comes before the key is built.
enum class Use { load, apply };

enum class SetOperation { erase, expect_absent, update, insert };

// Streams rows in. Nothing else may use the connection until it has finished.
class RowLoader {
 public:
  virtual ~RowLoader() = default;
  virtual void add(Row row) = 0;
  virtual void finish() = 0;
};

// Writes the rows of one source schema into one table, inside its Target's transaction. Triggers and
// cascades do not run. Rows that the table will not take throw a `rejected` error, after which the
// transaction must be rolled back.
class TableWriter {
 public:
  virtual ~TableWriter() = default;

  virtual const TableLayout& layout() const = 0;

  // No two of `rows` are about the same row of the table. Each must touch exactly one, or none for
  // `expect_absent`. A failure may show only at a later call on the Target, at its commit at the latest.
  virtual void write_set(SetOperation operation, std::span<const RowChange> rows) = 0;
  // Returns false if an update or a delete found no such row.
  virtual bool write_row(Operation operation, const RowChange& row) = 0;
  virtual void truncate() = 0;
  virtual std::unique_ptr<RowLoader> load() = 0;

  // Shows the row that has the same key as `image`, if there is one. Only for a table with a key.
  virtual void find(const Value* image, const std::function<void(Row)>& show) = 0;
};

}  // namespace tandem
