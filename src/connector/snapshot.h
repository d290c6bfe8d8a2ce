#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/position.h"
#include "model/progress/table_copy.h"
#include "model/value.h"

namespace tandem {

// A part of a table that one reader takes. With neither range set, the whole table.
struct Chunk {
  // For a table with an integer key. Such a chunk means the same rows in any snapshot.
  std::optional<KeyRange> keys;
  // A physical range, such as page numbers. Valid only in this snapshot.
  std::optional<KeyRange> places;
  uint64_t estimated_bytes = 0;
};

// A table cannot be read in this snapshot, though others still can.
class TableUnreadable : public Error {
 public:
  explicit TableUnreadable(const std::string& cause) : Error(ErrorKind::transient, cause) {}
};

// For one thread.
class ChunkReader {
 public:
  virtual ~ChunkReader() = default;
  // A row is valid only during its call. After any exception, TableUnreadable too, the reader is of no
  // further use.
  virtual void read(const TableSchema& table, const Chunk& chunk, const std::function<void(Row)>& take) = 0;
  // As read(), but each row stays in the engine's own encoding, for RowLoader::add_native(). False, with
  // nothing read, if the engine has none.
  virtual bool read_native(const TableSchema& /*table*/, const Chunk& /*chunk*/,
                           const std::function<void(std::string_view)>& /*take*/) {
    return false;
  }
};

// The source as it was at one position. It must outlive its readers.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual Position position() const = 0;
  // The name by which the engine's own tools can read the same snapshot, if they can.
  virtual std::optional<std::string> share() { return std::nullopt; }

  // Chunks of roughly `chunk_bytes` that cover the table once. If it has an integer key, each has
  // `keys`, in order.
  virtual std::vector<Chunk> split(const TableSchema& table, uint64_t chunk_bytes) = 0;

  // A site that is copied from this one also inherits these: the rows of a table's version table, if it has
  // one, and the shared records of a kind, by key.
  virtual void read_versions(const TableSchema& /*table*/, const std::function<void(Row)>& /*take*/) {}
  virtual std::map<std::string, std::string> read_shared_records(const std::string& /*kind*/) { return {}; }

  virtual size_t most_readers() const = 0;
  // Thread-safe.
  virtual std::unique_ptr<ChunkReader> open_reader(const std::stop_token& stop) = 0;
};

// Splits all integers at the sorted `starts`: {10, 20} gives up to 9, 10 to 19, and from 20 on.
std::vector<KeyRange> ranges_starting_at(const std::vector<int64_t>& starts);

}  // namespace tandem
