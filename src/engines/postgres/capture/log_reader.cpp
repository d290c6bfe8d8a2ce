// There are two ways to get the same messages. The replication protocol is live, but the walsender
// makes a system call for each message. Peeking through SQL is several times faster, but each call
// decodes again from the slot's restart position and answers only when it has finished. So a backlog
// is read in slices through SQL, and the protocol takes over when little is left. Where a walsender would
// count as a synchronous standby, and commits would wait for Tandem, slices are the only way.
#include "engines/postgres/capture/log_reader.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "engines/postgres/capture/pgoutput_decoder.h"
#include "engines/postgres/capture/resume_filter.h"
#include "engines/postgres/capture/slices.h"
#include "engines/postgres/capture/timeline.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

// For less log than this, starting a walsender only to release the log sooner does not pay.
constexpr uint64_t longest_advance_bytes = 4 * mebibyte;
// Leaving the protocol costs a reconnection, which a short burst does not repay.
constexpr uint64_t fallen_behind_bytes = 32 * mebibyte;
// The log can end inside a record, which the walsender then cannot pass.
constexpr uint64_t unfinished_record_bytes = mebibyte;
constexpr uint64_t long_transaction_bytes = 32 * mebibyte;
constexpr Duration longest_read = 50ms;
constexpr Duration polling_pause = 500ms;

void send_feedback(Connection& walsender, Position durable, bool asks_for_heartbeat = false) {
  std::string message = "r";
  for (int written_flushed_applied = 0; written_flushed_applied < 3; ++written_flushed_applied) {
    put_fixed(message, durable.ordinal);
  }
  put_fixed<uint64_t>(message, 0);
  put_byte(message, asks_for_heartbeat ? 1 : 0);
  walsender.send(message);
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
        decoder_(catalog_lookup_on(catalog, setup.id), local_file_system(), setup.scratch_directory, stop),
        acknowledged_(resume.position) {}

  LogProgress read(ChangeSink& sink) override {
    filter_.deliver_to(sink);
    if (!walsender_ && !slice_) open_stream();
    if (!walsender_ && !slice_) return {.reached = filter_.checkpoint(), .caught_up = true};
    LogProgress progress = slice_ ? read_slice() : read_protocol();
    progress.reached = filter_.checkpoint();
    progress.may_have_unlogged_ddl = decoder_.take_redescribed();
    wait_until_visible(decoder_.take_schema_changers());
    return progress;
  }

  std::optional<uint64_t> follow_long_transaction() override { return decoder_.follow_long_transaction(); }
  bool read_uncommitted(ChangeSink& sink) override { return decoder_.read_uncommitted(sink); }

  void acknowledge(Position durable) override {
    acknowledged_ = durable;
    if (walsender_) {
      send_feedback(*walsender_, durable, true);
    } else if (!slice_) {
      advance_slot();
    }
  }

  void close(Position durable) override {
    acknowledged_ = durable;
    control_.allow_after_stop(stop_grace);
    if (walsender_) {
      walsender_->allow_after_stop(stop_grace);
      send_feedback(*walsender_, durable);
    }
    walsender_.reset();
    slice_.reset();
    next_slice_.reset();
    advance_slot();
  }

 private:
  static constexpr Duration stop_grace = 3s;

  // A commit reaches the log before queries can see it, but the capture must find its schema changes in the
  // catalog. A transaction holds the lock on its own id until it is visible, so wait for that lock to go.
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
    const bool is_first = !std::exchange(has_read_slice_, false);
    const std::vector<SliceRange> planned =
        plan_slices(slot, filter_.reached(), is_first, std::exchange(has_cut_long_transaction_, false));
    if (planned.empty() || (slices_fail_ && !slot.would_be_synchronous)) {
      walsender_ = start_walsender();
      return send_feedback(*walsender_, acknowledged_, true);
    }
    polls_at_ = slot.would_be_synchronous ? std::optional(slot.log_end) : std::nullopt;
    is_polling_ = filter_.reached() == polls_at_;
    if (planned.back().end == filter_.reached()) return;
    slice_ = std::make_unique<Slice>(url_, stop_, slot_, std::nullopt, planned.front().end);
    is_decoded_ = false;
    if (planned.size() == 1) return;
    try_shortcut(
        [&] { next_slice_ = std::make_unique<Slice>(url_, stop_, slot_, planned[1].start, planned[1].end); });
  }

  std::unique_ptr<Connection> start_walsender(Duration grace = {}) {
    auto walsender = std::make_unique<Connection>(url_, stop_, Connection::Mode::replication, grace);
    // Beyond this, the server sends a transaction's changes without waiting for its commit.
    walsender->execute(limit_on_decoding_memory(8 * mebibyte));
    walsender->execute(slot_.start_replication_command());
    return walsender;
  }

  // Runs an optimization and ignores its errors. If the problem is real, the normal path will hit it too.
  static bool try_shortcut(const std::function<void()>& shortcut) {
    try {
      shortcut();
      return true;
    } catch (const Error& error) {
      log::debug("going the slower way: {}", error.what());
      return false;
    }
  }

  // Feeds messages to `take` until that returns false, the sink is full, or it is time to let the caller
  // sync. Returns false if it stopped because no message was waiting.
  template <typename Stream, typename Take>
  bool pump(Stream& stream, Take take) {
    const Position before = filter_.reached();
    const Duration deadline = clock_.elapsed() + longest_read;
    for (uint64_t messages = 1;; ++messages) {
      const auto data = stream.receive(filter_.reached() > before && !slice_ ? 0ms : longest_read);
      if (!data) return false;
      if (!take(*data) || filter_.is_full()) return true;
      constexpr uint64_t clock_check_messages = 64;
      const bool check_clock = !slice_ || messages % clock_check_messages == 0;
      if (check_clock && clock_.elapsed() >= deadline) return true;
    }
  }

  LogProgress read_slice() {
    try {
      if (wait_until_decoded()) {
        pump(*slice_, [&](std::string_view message) {
          if (message.empty()) {
            end_slice();
            return false;
          }
          decoder_.feed(message, filter_);
          return true;
        });
      }
    } catch (const ServerError& error) {
      // Out of disk, memory or temp_file_limit, or a message too large for a row.
      const bool spool_failed = error.sqlstate().starts_with("53") || error.sqlstate().starts_with("54");
      if (!spool_failed || slices_fail_) throw;
      log::warning("reading the backlog the slower way, since the source cannot spool it: {}", error.what());
      slices_fail_ = true;
      slice_.reset();
      next_slice_.reset();
    }
    return {.caught_up = !slice_ && is_polling_, .wants_acknowledgement = !slice_};
  }

  // Returns false if the slice had to be given up.
  bool wait_until_decoded() {
    if (std::exchange(is_decoded_, true)) return true;
    if (!slice_->is_from_copy()) {
      slice_->wait_until_decoded();
    } else if (!try_shortcut([&] { slice_->wait_until_decoded(); })) {
      slice_.reset();
      next_slice_.reset();
    }
    return slice_ != nullptr;
  }

  // The next slice resends every open transaction from its start.
  void end_slice() {
    filter_.pass(slice_->end());
    is_polling_ = slice_->end() == polls_at_;
    has_cut_long_transaction_ = decoder_.open_bytes() > long_transaction_bytes;
    decoder_.forget_open_transactions();
    slice_ = std::move(next_slice_);
    is_decoded_ = false;
    has_read_slice_ = true;
  }

  LogProgress read_protocol() {
    bool has_heard = false;
    const bool busy = pump(*walsender_, [&](std::string_view data) {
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
        if (const bool wants_reply = in.byte() != 0; wants_reply) send_feedback(*walsender_, acknowledged_);
      } else {
        in.fail("its type is unknown");
      }
      return true;
    });
    if (lag_check_.due() && should_leave_protocol()) {
      walsender_.reset();
      return {.wants_acknowledgement = true};
    }
    return {.caught_up = has_heard && !busy && !is_behind_, .is_silent = !has_heard};
  }

  bool should_leave_protocol() {
    const SlotState slot = slot_.verify(filter_.reached());
    // A walsender sends keepalives even while it works through log with nothing for Tandem, so compare
    // positions.
    is_behind_ =
        filter_.reached().ordinal + unfinished_record_bytes < std::exchange(log_end_, slot.log_end).ordinal;
    if (slot.would_be_synchronous) return true;
    if (slices_fail_ || decoder_.has_open_transactions()) return false;
    return slot.log_end.ordinal - filter_.reached().ordinal > fallen_behind_bytes &&
           !plan_slices(slot, filter_.reached(), true).empty();
  }

  void advance_slot() {
    control_.allow_after_stop(stop_grace);
    if (!slot_.wait_until_free()) return;
    const SlotState slot = slot_.verify(filter_.reached());
    if (slot.confirmed >= acknowledged_) return;
    log::debug("advancing the slot to {}", acknowledged_.to_string());
    const bool has_slow_link = acknowledged_.ordinal - slot.restart.ordinal > longest_advance_bytes;
    if (has_slow_link && !slot.would_be_synchronous) tell_walsender();
    if (slot_.wait_until_free()) slot_.advance(acknowledged_);
  }

  // A walsender confirms the position without reading the log up to it. Only after that does advancing the
  // slot release all the log that it can, rather than just the first part.
  void tell_walsender() {
    try_shortcut([&] {
      const auto walsender = start_walsender(stop_grace);
      send_feedback(*walsender, acknowledged_);
      slot_.wait_until_confirmed(acknowledged_);
    });
  }

  Connection& catalog_;
  DatabaseUrl url_;
  Connection& control_;
  std::stop_token stop_;
  Clock& clock_ = system_clock();
  Slot slot_;
  ResumeFilter filter_;

  PgoutputDecoder decoder_;

  // At most one of these two is set.
  std::unique_ptr<Connection> walsender_;
  std::unique_ptr<Slice> slice_;
  // Being decoded meanwhile.
  std::unique_ptr<Slice> next_slice_;
  bool is_decoded_ = false;
  // A slice has been read to its end since open_stream() last ran.
  bool has_read_slice_ = false;
  // The end of the log when the slices were planned, if the protocol cannot take over there.
  std::optional<Position> polls_at_;
  bool has_cut_long_transaction_ = false;
  bool slices_fail_ = false;
  // The last slice reached the end of the log, and the protocol cannot take over.
  bool is_polling_ = false;
  Interval lag_check_{clock_, 1s};
  // From the last lag check: where the log ended, and whether we were still short of the previous check's
  // end.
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
