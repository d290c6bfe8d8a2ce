// There are two ways to get the same messages. The replication protocol is live, but the walsender
// makes a system call for each message. Peeking through SQL is several times faster, but each call
// decodes again from the slot's restart position and answers only when it has finished. So a backlog
// is read in slices through SQL, and the protocol takes over when little is left. Where a walsender would
// count as a synchronous standby, and commits would wait for Tandem, slices are the only way.
#include "engines/postgres/log_reader.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "engines/postgres/pgoutput_decoder.h"
#include "engines/postgres/resume_filter.h"
#include "engines/postgres/slot.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/timeline.h"

namespace tandem::postgres {
namespace {

constexpr uint64_t smallest_slice_bytes = 2 * mebibyte;
constexpr uint64_t usual_slice_bytes = 256 * mebibyte;
// The server spools a slice, so this bounds its temporary files.
constexpr uint64_t largest_slice_bytes = 4 * gibibyte;
constexpr uint64_t fewest_slice_messages = 320000;
// Passing over this much log costs about as much as decoding one message.
constexpr uint64_t bytes_read_again_per_message = 200;
// Leaving the protocol costs a reconnection, which a short burst does not repay.
constexpr uint64_t fallen_behind_bytes = 32 * mebibyte;
// The log can end inside a record, which the walsender then cannot pass.
constexpr uint64_t unfinished_record_bytes = mebibyte;
constexpr Duration longest_read = 50ms;
constexpr Duration polling_pause = 500ms;

struct Slice {
  Position end;
  // It ends sooner, between transactions, once it has this many.
  std::optional<int> most_messages;
};

// Nothing if the protocol is the better way.
std::optional<Slice> choose_slice(const SlotState& slot, Position reached) {
  const uint64_t backlog = slot.log_end.ordinal - reached.ordinal;
  const uint64_t read_again = reached.ordinal - slot.restart.ordinal;
  // An old open transaction pins the restart position. Slices then grow, to keep the total work linear.
  const uint64_t size = std::clamp(2 * read_again, usual_slice_bytes, largest_slice_bytes);
  const bool pays = backlog >= smallest_slice_bytes && read_again <= 4 * std::min(backlog, size);
  if (!pays && !slot.would_be_synchronous) return std::nullopt;
  Slice slice{backlog < size + size / 2 ? slot.log_end
                                        : Position{reached.ordinal + size, Position::Notation::lsn}};

  // Nothing arrives until a slice is decoded, so short ones let apply work during the next. A large
  // transaction would only be cut in two and decoded again.
  const bool has_small_transactions = (backlog + read_again) / (slot.transactions + 1) < 64 * kibibyte;
  if (has_small_transactions && read_again < usual_slice_bytes) {
    slice.most_messages =
        static_cast<int>(std::max(fewest_slice_messages, read_again / bytes_read_again_per_message));
  }
  return slice;
}

// One row of COPY's binary format with one field. Empty for the trailer.
std::string_view unwrap_copy_row(std::string_view data) {
  constexpr std::string_view signature("PGCOPY\n\377\r\n\0", 11);
  ByteReader in(data, "a slice of PostgreSQL's log");
  if (data.starts_with(signature)) {
    in.bytes(signature.size() + 4);
    in.bytes(in.fixed<uint32_t>());
  }
  if (in.fixed<int16_t>() == -1) return {};
  return in.bytes(in.fixed<uint32_t>());
}

class SlotReader : public LogReader {
 public:
  SlotReader(Connection& catalog, DatabaseUrl url, Connection& control, const CaptureSetup& setup,
             const Checkpoint& resume, const std::stop_token& stop)
      : catalog_(catalog),
        url_(std::move(url)),
        control_(control),
        stop_(stop),
        slot_(control, setup),
        filter_(resume, setup, current_timeline(catalog)),
        decoder_(catalog_lookup_on(catalog), local_file_system(), setup.scratch_directory, stop),
        acknowledged_(resume.position) {}

  LogProgress read(ChangeSink& sink) override {
    filter_.deliver_to(sink);
    if (!stream_) open_stream();
    if (!stream_) return {.reached = filter_.checkpoint(), .caught_up = true};
    LogProgress progress = slice_ ? read_slice() : read_protocol();
    progress.reached = filter_.checkpoint();
    wait_until_visible(decoder_.take_schema_changers());
    return progress;
  }

  void acknowledge(Position durable) override {
    acknowledged_ = durable;
    if (!stream_) {
      advance_slot();
    } else if (!slice_) {
      send_feedback(true);
    }
  }

  void close(Position durable) override {
    acknowledged_ = durable;
    control_.allow_after_stop(stop_grace);
    if (stream_ && !slice_) {
      stream_->allow_after_stop(stop_grace);
      send_feedback();
    }
    stream_.reset();
    advance_slot();
  }

 private:
  static constexpr Duration stop_grace = 3s;

  // The log has a commit before queries see it, but the capture must find its schema changes in the catalog.
  // A transaction keeps the lock on its id until they are there.
  void wait_until_visible(const std::vector<uint32_t>& transactions) {
    const auto is_any_unseen = [&] {
      return catalog_
                 .query("SELECT FROM pg_locks WHERE transactionid = ANY ($1) AND mode = 'ExclusiveLock'",
                        {oid_array(transactions, std::identity())})
                 .rows() > 0;
    };
    for (const Duration start = clock_.elapsed(); !transactions.empty() && is_any_unseen();
         clock_.sleep(2ms, stop_)) {
      if (clock_.elapsed() - start > 3s) {
        throw transient_error("a schema change is in the source's log, but its commit has yet to end",
                              "see whether it waits for a synchronous standby");
      }
    }
  }

  void open_stream() {
    if (std::exchange(is_polling_, false)) clock_.sleep(polling_pause, stop_);
    slot_.wait_until_free();
    const SlotState slot = slot_.verify(filter_.reached());
    decoder_.forget_open_transactions();
    filter_.restart_from(slot.confirmed);
    slice_ =
        slices_fail_ && !slot.would_be_synchronous ? std::nullopt : choose_slice(slot, filter_.reached());
    // A transaction longer than the last slice gets room enough.
    if (slice_ && slice_start_ == filter_.reached()) slice_->most_messages.reset();
    slice_start_ = filter_.reached();
    slice_messages_ = 0;
    is_polling_ = slot.would_be_synchronous && slice_->end == slot.log_end;
    if (slice_ && slice_->end == filter_.reached()) return;
    if (!slice_) {
      stream_ = std::make_unique<Connection>(url_, stop_, Connection::Mode::replication);
      stream_->execute(slot_.start_replication_command());
      send_feedback(true);
      return;
    }
    log::debug("reading the log from {} to {} as one slice", filter_.reached().to_string(),
               slice_->end.to_string());
    stream_ = std::make_unique<Connection>(url_, stop_);
    stream_->execute(
        fmt::format("SET work_mem = '128MB'; COPY (SELECT data FROM {}) TO STDOUT (FORMAT binary)",
                    slot_.peek(slice_->end, slice_->most_messages)));
  }

  // Feeds messages to `take` until it is time to let the caller sync. Returns false if none was waiting.
  template <typename Take>
  bool pump(Take take) {
    const Position before = filter_.reached();
    const Duration deadline = clock_.elapsed() + longest_read;
    for (uint64_t messages = 1; stream_; ++messages) {
      const auto data = stream_->receive(filter_.reached() > before && !slice_ ? 0ms : longest_read);
      if (!data) return false;
      take(*data);
      constexpr uint64_t clock_check_messages = 64;
      const bool check_clock = !slice_ || messages % clock_check_messages == 0;
      if (filter_.is_full() || (check_clock && clock_.elapsed() >= deadline)) break;
    }
    return true;
  }

  LogProgress read_slice() {
    try {
      pump([&](std::string_view data) {
        if (data.empty()) {
          const bool was_cut_short = slice_->most_messages && slice_messages_ >= *slice_->most_messages;
          if (!was_cut_short) filter_.pass(slice_->end);
          is_polling_ = is_polling_ && !was_cut_short;
          stream_.reset();
        } else if (const std::string_view message = unwrap_copy_row(data); !message.empty()) {
          ++slice_messages_;
          decoder_.feed(message, filter_);
        }
      });
    } catch (const ServerError& error) {
      // Out of disk, memory or temp_file_limit, or a message too large for a row.
      const bool spool_failed = error.sqlstate().starts_with("53") || error.sqlstate().starts_with("54");
      if (!spool_failed || slices_fail_) throw;
      log::warning("reading the backlog the slower way, since the source cannot spool it: {}", error.what());
      slices_fail_ = true;
      stream_.reset();
    }
    return {.caught_up = !stream_ && is_polling_, .wants_acknowledgement = !stream_};
  }

  LogProgress read_protocol() {
    bool has_heard = false;
    const bool busy = pump([&](std::string_view data) {
      has_heard = true;
      if (data.empty()) throw transient_error("the source ended the replication stream");
      ByteReader in(data, "a message from PostgreSQL's walsender");
      const auto type = static_cast<char>(in.byte());
      if (type == 'w') {
        in.bytes(3 * sizeof(uint64_t));
        decoder_.feed(in.rest(), filter_);
      } else if (type == 'k') {
        filter_.pass({in.fixed<uint64_t>(), Position::Notation::lsn});
        in.bytes(sizeof(uint64_t));
        if (const bool wants_reply = in.byte() != 0; wants_reply) send_feedback();
      } else {
        in.fail("its type is unknown");
      }
    });
    if (lag_check_.due() && should_leave_protocol()) {
      stream_.reset();
      return {.wants_acknowledgement = true};
    }
    return {.caught_up = has_heard && !busy && !is_behind_, .is_silent = !has_heard};
  }

  bool should_leave_protocol() {
    const SlotState slot = slot_.verify(filter_.reached());
    // A walsender answers also while it works through log that holds nothing for Tandem.
    is_behind_ =
        filter_.reached().ordinal + unfinished_record_bytes < std::exchange(log_end_, slot.log_end).ordinal;
    if (slot.would_be_synchronous) return true;
    if (slices_fail_ || decoder_.has_open_transactions()) return false;
    return slot.log_end.ordinal - filter_.reached().ordinal > fallen_behind_bytes &&
           choose_slice(slot, filter_.reached()).has_value();
  }

  void send_feedback(bool asks_for_heartbeat = false) {
    std::string message = "r";
    for (int written_flushed_applied = 0; written_flushed_applied < 3; ++written_flushed_applied) {
      put_fixed(message, acknowledged_.ordinal);
    }
    put_fixed<uint64_t>(message, 0);
    put_byte(message, asks_for_heartbeat ? 1 : 0);
    stream_->send(message);
  }

  void advance_slot() {
    control_.allow_after_stop(stop_grace);
    if (slot_.wait_until_free() && slot_.verify(filter_.reached()).confirmed < acknowledged_) {
      log::debug("advancing the slot to {}", acknowledged_.to_string());
      slot_.advance(acknowledged_);
    }
  }

  Connection& catalog_;
  DatabaseUrl url_;
  Connection& control_;
  std::stop_token stop_;
  Clock& clock_ = system_clock();
  Slot slot_;
  ResumeFilter filter_;

  PgoutputDecoder decoder_;

  std::unique_ptr<Connection> stream_;
  // Set while the stream is a slice.
  std::optional<Slice> slice_;
  std::optional<Position> slice_start_;
  int64_t slice_messages_ = 0;
  bool slices_fail_ = false;
  // The last slice reached the end of the log, and the protocol cannot take over.
  bool is_polling_ = false;
  Interval lag_check_{clock_, 1s};
  // At the last check: where the log ended, and whether the walsender was short of the end before that.
  Position log_end_;
  bool is_behind_ = false;
  Position acknowledged_;
};

}  // namespace

std::unique_ptr<LogReader> open_log_reader(Connection& catalog, const DatabaseUrl& url, Connection& control,
                                           const CaptureSetup& setup, const Checkpoint& resume,
                                           const std::stop_token& stop) {
  return std::make_unique<SlotReader>(catalog, url, control, setup, resume, stop);
}

}  // namespace tandem::postgres
