#include "engines/sqlite/log_reader.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "engines/sqlite/net_changes.h"
#include "engines/sqlite/triggers.h"

namespace tandem::sqlite {
namespace {

// SQLite cannot wake a reader, so it polls: often after a change, less so when idle.
constexpr Duration shortest_pause = 5ms;
constexpr Duration longest_pause = 100ms;
constexpr uint64_t rows_worth_pruning = 10000;

class ChangeLogReader : public LogReader {
 public:
  ChangeLogReader(ChangeLog& log, const CaptureSetup& setup, Checkpoint resume,
                  std::vector<Position> boundaries, std::stop_token stop)
      : log_(log),
        database_(log.database()),
        setup_(setup),
        reached_(std::move(resume)),
        boundaries_(std::move(boundaries)),
        stop_(std::move(stop)) {}

  LogProgress read(ChangeSink& sink) override {
    if (caught_up_) system_clock().sleep(pause_, stop_);
    pause_ = std::min(2 * pause_, longest_pause);
    database_.require_same_file();

    Transaction snapshot(database_, Transaction::Kind::read);
    if (log_.schema_changed_since_set()) return {.reached = reached_, .tables_changed = true};
    if (log_.time_of(position()) != reached_.token) verify_log(log_, setup_, reached_);
    const int64_t last = log_.last_row();
    if (last > position()) {
      deliver_up_to(window_end(last), sink);
      pause_ = shortest_pause;
    }
    snapshot.commit();
    caught_up_ = position() == last;
    return {.reached = reached_, .caught_up = caught_up_};
  }

  void acknowledge(Position durable) override {
    // Each write is a chance to get in the application's way, so it waits for a lull, or until it is worth
    // it.
    const bool is_lull = std::exchange(acknowledged_, durable) == durable;
    if (is_lull || durable.ordinal - pruned_.ordinal >= rows_worth_pruning) prune(durable);
  }

  void close(Position durable) override {
    database_.finish_despite_stop();
    prune(durable);
  }

 private:
  void prune(Position durable) {
    if (durable == pruned_) return;
    try {
      log_.prune_before(static_cast<int64_t>(durable.ordinal));
      pruned_ = durable;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient) throw;
      log::debug("pruning later: {}", error.what());
    }
  }

  int64_t position() const { return static_cast<int64_t>(reached_.position.ordinal); }

  int64_t window_end(int64_t last) {
    // Boundaries with no change before them need no window of their own.
    const int64_t marked =
        database_.number(fmt::format(R"(
      SELECT min(position) FROM {0} WHERE observation = {1} AND position > (
        SELECT min(position) FROM {0} WHERE observation <> {1} AND position > {2}))",
                                     log_.name(), static_cast<int>(Observation::boundary), position()));
    uint64_t end = marked == 0 ? last : marked;
    for (const Position boundary : boundaries_) {
      if (boundary > reached_.position) end = std::min(end, boundary.ordinal);
    }
    return static_cast<int64_t>(end);
  }

  void deliver_up_to(int64_t end, ChangeSink& sink) {
    const Checkpoint after{{static_cast<uint64_t>(end)}, log_.time_of(end).value_or("")};
    const int64_t first_change =
        database_.number(fmt::format("SELECT min(position) FROM {} WHERE observation <> {} AND position > {}",
                                     log_.name(), static_cast<int>(Observation::boundary), position()));
    bool begun = false;
    read_net_changes(log_, position(), end, [&](const Change& change) {
      if (!begun) {
        sink.begin({.position = after.position,
                    .commit_time_us = parse_integer<int64_t>(after.token).value_or(0) * 1000,
                    .merged_after = Position{static_cast<uint64_t>(first_change - 1)}});
      }
      begun = true;
      sink.add(change);
    });
    if (begun) sink.commit();
    reached_ = after;
  }

  ChangeLog& log_;
  Database& database_;
  const CaptureSetup& setup_;
  Checkpoint reached_;
  std::vector<Position> boundaries_;
  std::stop_token stop_;
  Position acknowledged_;
  Position pruned_{static_cast<uint64_t>(log_.first_row())};
  bool caught_up_ = false;
  Duration pause_ = shortest_pause;
};

}  // namespace

void verify_log(const ChangeLog& log, const CaptureSetup& setup, const Checkpoint& resume) {
  std::string what = "is gone";
  if (log.exists()) {
    const auto row = static_cast<int64_t>(resume.position.ordinal);
    if (log.time_of(row) == resume.token) return;
    what = row < log.first_row() ? "was pruned past this state folder's trail"
                                 : "is not the one that was captured (the file was restored from a backup)";
  }
  throw operator_error(
      fmt::format("the change table {} in {} {}, so the changes after position {} cannot be read", log.name(),
                  log.database().path(), what, resume.position.to_string()),
      restart_capture_advice(setup));
}

std::unique_ptr<LogReader> open_log_reader(ChangeLog& log, const CaptureSetup& setup,
                                           const Checkpoint& resume, const std::vector<Position>& boundaries,
                                           const std::stop_token& stop) {
  return std::make_unique<ChangeLogReader>(log, setup, resume, boundaries, stop);
}

}  // namespace tandem::sqlite
