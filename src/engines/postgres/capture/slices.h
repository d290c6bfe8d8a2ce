#pragma once

#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "engines/postgres/client/slot.h"

namespace tandem::postgres {

// SQL that lowers the session's logical_decoding_work_mem.
std::string limit_on_decoding_memory(uint64_t bytes);

// The first slice is read from the slot, and a second from a copy of it that is set to `start`.
struct SliceRange {
  Position start;
  Position end;
};

// One or two slices, in order. Empty if the replication protocol is the better way. `is_first` says that
// no slice came just before, and `is_inside_long_transaction` that the last one was mostly an unfinished
// transaction.
std::vector<SliceRange> plan_slices(const SlotState& slot, Position reached, bool is_first,
                                    bool is_inside_long_transaction = false);

// A range of the log, decoded through SQL on a connection of its own. The constructor starts the decoding.
class Slice {
 public:
  // With a `start`, it is decoded from a temporary copy of the slot, so that another slice can be decoded
  // meanwhile. Without, it starts where the slot stands.
  Slice(const DatabaseUrl& url, const std::stop_token& stop, const Slot& slot, std::optional<Position> start,
        Position end);

  Position end() const { return end_; }
  bool is_from_copy() const { return is_from_copy_; }
  // Nothing arrives before all is decoded.
  void wait_until_decoded() { connection_.last_result(); }
  // As Connection::receive(), but with one message of pgoutput's.
  std::optional<std::string_view> receive(Duration time_limit);

 private:
  Connection connection_;
  Position end_;
  bool is_from_copy_;
};

}  // namespace tandem::postgres
