#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "model/change.h"

namespace tandem {

// What a long transaction has changed so far, for applies in the capture's process to start on. It is only a
// forecast: the transaction may roll back, and the trail alone says what it committed. Thread-safe.
class UncommittedTransaction {
 public:
  // Returns the reader's own copy of a schema.
  using Intern = std::function<const SharedSchema&(const TableSchema&)>;

  UncommittedTransaction(uint64_t source_id, std::unique_ptr<File> scratch)
      : source_id_(source_id), scratch_(std::move(scratch)) {}

  uint64_t source_id() const { return source_id_; }

  // These three are for the capture's thread. `trail_end` is after every commit that the changes may rest on.
  void add(const Change& change, Position trail_end);
  void end_part(Position trail_end);
  // No more will come. If the transaction has committed, that was by `trail_end`.
  void close(Position trail_end);

  // Visits the changes of a part, and returns true, if the part exists and rests on nothing after `applied`.
  bool read_part(size_t number, Position applied, const Intern& intern,
                 const std::function<void(const Change&)>& visit) const;
  bool is_closed_by(Position applied) const;

 private:
  struct Part {
    uint64_t offset = 0;
    size_t size = 0;
    Position after;
    std::vector<SharedSchema> schemas;
  };

  const uint64_t source_id_;
  Part next_;
  std::string records_;
  // A part is read only after it has been written, so the file needs no lock.
  const std::unique_ptr<File> scratch_;

  mutable std::mutex mutex_;
  std::vector<Part> parts_;
  std::optional<Position> closed_at_;
};

}  // namespace tandem
