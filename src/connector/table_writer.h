#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "connector/constraint.h"
#include "model/change.h"
#include "model/owned_row.h"

namespace tandem {

// How the target's table constrains the columns of a source schema.
struct TableLayout {
  // What finds one row, in the order of its index. Empty if rows are found by all their values.
  std::vector<size_t> key;
  // The columns under any other unique index or exclusion constraint. Changes to them keep their order.
  std::vector<size_t> constrained;
  // Those other unique indexes that are over plain columns, and checked row by row.
  std::vector<std::vector<size_t>> unique_keys;
  // Only for Use::share.
  std::vector<Constraint> unchecked;
  // Numbers that the target writes with more places than the source.
  std::vector<size_t> widened;
  // False for a substitute key with no unique index.
  bool key_is_enforced = true;
  // Writing a row calls functions that may read other tables; and its stored values may depend on what they
  // find.
  bool may_read_tables = false;
  bool computes_from_tables = false;
};

// Each image is null, or has one value for each column of the schema.
struct RowChange {
  // Holds the old key. Any other value that was sent must be found in the row too.
  const Value* before = nullptr;
  // Values that were not sent stay as they are.
  const Value* after = nullptr;
  // An update that changes nothing must still show in the target's log.
  bool must_be_logged = false;
};

// Loading rows needs no index to find them by, and comes before the key is built. To share a table with
// other writers, Tandem must know more of its constraints.
enum class Use { load, apply, share };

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
  // By default they are written one by one.
  virtual void write_set(SetOperation operation, std::span<const RowChange> rows);
  // Returns false if an update or a delete found no such row.
  virtual bool write_row(Operation operation, const RowChange& row) = 0;
  virtual void truncate() = 0;
  // By default each row is inserted.
  virtual std::unique_ptr<RowLoader> load();

  // Locks the row that has the same key as `image`, or the same values in one of the layout's unique keys,
  // and returns its summary. Empty if there is none. Only for a table with a key.
  virtual OwnedRow find(const Value* image, std::optional<size_t> unique_key) = 0;

  // For one of the layout's unchecked constraints. Each of `values` has that constraint's columns.
  // Returns the indexes of those that break it now, and keeps the parents of the rest from being deleted.
  virtual std::vector<size_t> find_violations(size_t /*constraint*/, std::span<const OwnedRow> /*values*/) {
    return {};
  }
  // Whether any row refers to this table through that foreign key, and has no parent.
  virtual bool has_orphans(size_t /*constraint*/) { return false; }
};

}  // namespace tandem
