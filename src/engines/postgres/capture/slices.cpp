#include "engines/postgres/capture/slices.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"
#include "base/units.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/client/values.h"

namespace tandem::postgres {
namespace {

constexpr uint64_t smallest_slice_bytes = 2 * mebibyte;
constexpr uint64_t smallest_split_bytes = 16 * mebibyte;
// Tandem's copy of the slot must not take the server's last free slots, which others may need.
constexpr int64_t fewest_spare_slots = 4;
constexpr uint64_t usual_slice_bytes = 256 * mebibyte;
// The server spools a slice, so this bounds its temporary files.
constexpr uint64_t largest_slice_bytes = 4 * gibibyte;

// Both buffers are faster when they are small enough to be reused. With a temp_file_limit, more is kept in
// memory. This runs in its own transaction: up to PostgreSQL 15, a transaction that has changed a setting
// scans all settings for each commit that it decodes.
constexpr const char* decoding_settings = R"(
  SELECT set_config('work_mem', CASE current_setting('temp_file_limit') WHEN '-1' THEN '4MB' ELSE '128MB' END, false); )";

// One row of COPY's binary format with one field. Empty for the trailer.
std::string_view unwrap_copy_row(std::string_view data) {
  ByteReader in(binary_copy_row(data), "a slice of PostgreSQL's log");
  if (in.rest().empty()) return {};
  in.fixed<int16_t>();
  return in.bytes(in.fixed<uint32_t>());
}

}  // namespace

std::string limit_on_decoding_memory(uint64_t bytes) {
  return fmt::format(
      "SELECT set_config('logical_decoding_work_mem', (least(pg_size_bytes(current_setting("
      "'logical_decoding_work_mem')), {}) / 1024)::text, false)",
      bytes);
}

std::vector<SliceRange> plan_slices(const SlotState& slot, Position reached, bool is_first,
                                    bool is_inside_long_transaction) {
  const uint64_t backlog = slot.log_end.ordinal - reached.ordinal;
  const uint64_t read_again = reached.ordinal - slot.restart.ordinal;
  // An old open transaction pins the restart position. Slices then grow, to keep the total work linear. A
  // large transaction must not be cut at all, since each slice would decode it again from its start.
  const bool has_small_transactions = (backlog + read_again) / (slot.transactions + 1) < 64 * kibibyte;
  const bool may_cut_one =
      is_inside_long_transaction || backlog / (slot.transactions + 1) > usual_slice_bytes / 64;
  const uint64_t most =
      may_cut_one ? largest_slice_bytes : std::clamp(2 * read_again, usual_slice_bytes, largest_slice_bytes);
  const bool pays = backlog >= smallest_slice_bytes && read_again <= 4 * std::min(backlog, most) &&
                    (!may_cut_one || backlog <= most);
  if (!pays && !slot.would_be_synchronous) return {};
  const uint64_t size = backlog < most + most / 2 ? backlog : most;
  const auto after = [&](uint64_t bytes) {
    return Position{reached.ordinal + bytes, Position::Notation::lsn};
  };

  // The apply is idle until the first slice is decoded, so that slice is short. The rest is decoded
  // meanwhile. A third slice would cost more than it gains, since each reads the log from its restart
  // position.
  const bool can_split =
      is_first && size >= smallest_split_bytes && read_again < size && slot.spare_slots >= fewest_spare_slots;
  if (!can_split || !(may_cut_one || has_small_transactions)) return {{reached, after(size)}};
  const Position cut = after(size / 3);
  // The apply starts on the first part of a long transaction, while the whole of it is being decoded.
  return {{reached, cut}, {may_cut_one ? reached : cut, after(size)}};
}

Slice::Slice(const DatabaseUrl& url, const std::stop_token& stop, const Slot& slot,
             std::optional<Position> start, Position end)
    : connection_(url, stop), end_(end), is_from_copy_(start.has_value()) {
  log::debug("reading the log up to {} as one slice{}", end.to_string(),
             start ? ", from a copy of the slot" : "");
  connection_.execute(decoding_settings + limit_on_decoding_memory(2 * mebibyte));
  connection_.start(fmt::format("{}COPY (SELECT data FROM {}) TO STDOUT (FORMAT binary)",
                                start ? slot.statements_to_copy(*start) : "",
                                start ? slot.peek_at_copy(*start, end) : slot.peek(end)));
}

std::optional<std::string_view> Slice::receive(Duration time_limit) {
  while (true) {
    const auto data = connection_.receive(time_limit);
    if (!data || data->empty()) return data;
    if (const std::string_view message = unwrap_copy_row(*data); !message.empty()) return message;
  }
}

}  // namespace tandem::postgres
