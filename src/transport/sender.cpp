// The sender streams without waiting for receipts, and blocks only when the far end's buffers are full.
// Receipts only move the cursor that lets the trail be pruned. Groups end only at the trail's own
// checkpoints, since a standby's capture can resume from no other place.

#include "transport/sender.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "trail/trail_reader.h"
#include "transport/change_stream.h"

namespace tandem {
namespace {

// Groups are large during a backlog, since each costs the far end a sync.
constexpr uint64_t backlog_group_bytes = 4 * mebibyte;

class Sender {
 public:
  Sender(const Trail& trail, TrailView& view, Outlet& outlet, const SendSettings& settings,
         ProgressBoard& board, Clock& clock, std::stop_token stop)
      : trail_(trail),
        view_(view),
        outlet_(outlet),
        settings_(settings),
        board_(board),
        clock_(clock),
        stop_(std::move(stop)) {}

  [[noreturn]] void run(EventCount& wakeups) {
    const Checkpoint start = trail_.oldest_segment().start;
    released_ = std::max(trail_.cursors()[settings_.cursor], start.position);
    sent_ = outlet_.open(settings_.source, start, TrailReader(trail_, released_).checkpoint());
    if (sent_.position < start.position) {
      throw operator_error(
          fmt::format("the far end needs the changes after position {}, but the trail starts at {}",
                      sent_.position.to_string(), start.position.to_string()),
          fmt::format(
              "`tandem teardown` its receive or, for Kafka, {} here; then `tandem recopy APPLY --all` there",
              settings_.cursor));
    }
    reader_.emplace(trail_, sent_.position);
    settings_.on_open();
    board_.update([&](StageProgress& progress) {
      progress.connected = true;
      progress.position = sent_.position;
    });
    try {
      while (true) {
        const uint64_t seen = wakeups.count();
        send_what_there_is();
        take_receipt();
        clock_.wait(wakeups, seen, durable_ < sent_.position ? 20ms : 100ms, stop_);
      }
    } catch (const std::exception&) {
      leave();
      throw;
    }
  }

 private:
  void send_what_there_is() {
    const bool owes_heartbeat = !beat_at_ || clock_.elapsed() - *beat_at_ >= outlet_.heartbeat_interval();
    if (owes_heartbeat) beat_at_ = clock_.elapsed();
    const int64_t complete_at_us = owes_heartbeat ? settings_.complete_at_us() : 0;
    reader_->refresh();
    // The far end is ahead of this trail: another sender gave it more, and a newer manifest.
    if (reader_->end_position() < sent_.position) return;
    pass_on_manifest();
    Position last_read;
    while (const TransactionHeader* transaction = reader_->next_transaction()) {
      throw_if_stopped(stop_);
      const Position checkpoint = reader_->checkpoint().position;
      if (checkpoint > sent_.position && checkpoint >= last_read &&
          (stream_.bytes_in_group() >= backlog_group_bytes || group_interval_.due())) {
        end_group();
        take_receipt();
      }
      last_read = transaction->position;
      complete_at_us_ = std::max(complete_at_us_, transaction->commit_time_us);
      sink_.begin(*transaction);
      for (; const Change* change = reader_->next_change(); ++traffic_.changes) sink_.add(*change);
      ++traffic_.transactions;
      sink_.commit();
    }
    if (complete_at_us != 0) complete_at_us_ = complete_at_us;
    if (owes_heartbeat || reader_->checkpoint().position > sent_.position) end_group();
  }

  void pass_on_manifest() {
    if (const auto manifest = view_.next_manifest()) outlet_.set_manifest(*manifest);
  }

  void end_group() {
    // Applying the rules to this group may have changed the manifest, as when a table needs a new copy.
    if (reader_->checkpoint().position > sent_.position) {
      pass_on_manifest();
      sent_ = reader_->checkpoint();
    }
    stream_.end_group();
    outlet_.end_group({sent_, complete_at_us_});
  }

  void take_receipt() {
    const std::optional<Receipt> receipt = outlet_.receipt();
    if (!receipt) return;
    durable_ = std::min(receipt->durable, sent_.position);
    board_.update([&](StageProgress& progress) {
      progress.position = durable_;
      progress.traffic += std::exchange(traffic_, {});
      progress.applied = receipt->applied;
      progress.put_off = receipt->trouble;
    });
    // Writing the cursor costs two syncs, so it is done now and then, or at once if that may free a segment.
    if (released_segment_ != reader_->segment_number() || release_interval_.due()) release();
    settings_.on_progress(sent_.position, durable_);
  }

  void release() {
    if (durable_ == Position() || (durable_ == released_ && has_cursor_)) return;
    trail_.write_cursor(settings_.cursor, released_ = durable_);
    has_cursor_ = true;
    if (durable_ == sent_.position) released_segment_ = reader_->segment_number();
  }

  // Take a last receipt, which may have come just before the connection ended.
  void leave() {
    try {
      take_receipt();
      release();
    } catch (const std::exception& error) {
      log::debug("{}", error.what());
    }
  }

  const Trail& trail_;
  TrailView& view_;
  Outlet& outlet_;
  const SendSettings& settings_;
  ProgressBoard& board_;
  Clock& clock_;
  std::stop_token stop_;

  ChangeStreamWriter stream_{[this](std::string_view part) { outlet_.add_changes(part); }};
  ChangeSink& sink_ = view_.in_front_of(stream_);
  std::optional<TrailReader> reader_;
  Checkpoint sent_;
  Position durable_;
  Position released_;
  bool has_cursor_ = false;
  uint64_t released_segment_ = 0;
  int64_t complete_at_us_ = 0;
  // Since the last receipt.
  Traffic traffic_;
  std::optional<Duration> beat_at_;
  Interval group_interval_{clock_, 500ms};
  Interval release_interval_{clock_, 1s};
};

}  // namespace

void send_trail(const Trail& trail, TrailView& view, Outlet& outlet, const SendSettings& settings,
                EventCount& wakeups, ProgressBoard& board, Clock& clock, const std::stop_token& stop) {
  Sender(trail, view, outlet, settings, board, clock, stop).run(wakeups);
}

}  // namespace tandem
