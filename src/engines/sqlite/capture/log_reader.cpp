// Triggers cannot see commits, so the change table does not show where the application's transactions end. It
// is therefore read in windows that end where a commit is certain: at a boundary row, or at the last row that
// a read transaction sees. Each window becomes one transaction in the trail, and may merge several of the
// source's.
#include "engines/sqlite/capture/log_reader.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "engines/sqlite/capture/net_changes.h"
#include "engines/sqlite/installed/messages.h"
#include "engines/sqlite/installed/triggers.h"

namespace tandem::sqlite {
namespace {

// SQLite cannot wake a reader, so it polls: often after a change, less so when idle.
constexpr Duration shortest_pause = 5ms;
constexpr Duration longest_pause = 100ms;
constexpr Duration longest_read = 50ms;
constexpr uint64_t rows_worth_pruning = 10000;

// The rows of the change table that make one transaction in the trail.
struct Window {
  int64_t first_change = 0;
  int64_t end = 0;
  Provenance provenance;
};

// A checkpoint's token is the time of its row, which tells a restored file from the original. If notes beyond
// that row have been delivered, a space and the last note's position follow.
std::string time_in(const Checkpoint& checkpoint) {
  return checkpoint.token.substr(0, checkpoint.token.find(' '));
}

int64_t notes_read_through(const Checkpoint& checkpoint) {
  const size_t space = checkpoint.token.find(' ');
  const auto ahead =
      space == std::string::npos ? std::nullopt : parse_integer<int64_t>(checkpoint.token.substr(space + 1));
  return ahead.value_or(static_cast<int64_t>(checkpoint.position.ordinal));
}

// Every later change would carry the tag too, and so might never be replicated.
Error tag_left_set_error(const std::string& path) {
  return transient_error(fmt::format("a transaction on {} committed with its tag still set", path),
                         "DELETE FROM _tandem_tag; keeps all that was written since local. To replicate it "
                         "instead, first UPDATE _tandem_tag SET tag = NULL;");
}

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
    if (log_.time_of(position()) != time_in(reached_)) verify_log(log_, setup_, reached_);
    const int64_t last = log_.last_row();
    bool has_delivered = false;
    for (const Duration deadline = system_clock().elapsed() + longest_read; last > position();) {
      const auto window = next_window(last);
      if (!window) break;
      deliver(*window, sink);
      pause_ = shortest_pause;
      has_delivered = true;
      if (sink.is_full() || system_clock().elapsed() >= deadline) break;
    }
    if (last > position() && !has_delivered) throw tag_left_set_error(database_.path());
    snapshot.commit();
    caught_up_ = position() == last;
    return {.reached = reached_, .caught_up = caught_up_};
  }

  void acknowledge(Position durable) override {
    // Pruning takes the write lock from the application, so it waits for a lull or for many rows.
    const bool is_lull = std::exchange(acknowledged_, durable) == durable;
    if (is_lull || durable.ordinal >= pruned_.ordinal + rows_worth_pruning) prune(durable);
  }

  void close(Position durable) override {
    database_.finish_despite_stop();
    prune(durable);
  }

 private:
  void prune(Position durable) {
    if (durable <= pruned_) return;
    try {
      log_.prune_before(static_cast<int64_t>(durable.ordinal));
      pruned_ = durable;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient) throw;
      log::debug("pruning later: {}", error.what());
    }
  }

  int64_t position() const { return static_cast<int64_t>(reached_.position.ordinal); }

  // The first position after `row` whose observation compares so with `observation`. 0 if there is none.
  int64_t first_row_after(int64_t row, std::string_view comparison, Observation observation) {
    return database_.number(
        fmt::format("SELECT position FROM {} WHERE observation {} {} AND position > {} ORDER BY 1 LIMIT 1",
                    log_.name(), comparison, static_cast<int>(observation), row));
  }

  // Nothing if the window begins with a tag that was never cleared.
  std::optional<Window> next_window(int64_t last) {
    // Boundaries with no change before them need no window of their own.
    Window window{.first_change = first_row_after(position(), "<>", Observation::boundary)};
    Statement row =
        database_.prepare(fmt::format("SELECT observation, c0, c1 FROM {} WHERE position = ?1", log_.name()));
    const auto observation_at = [&](int64_t place) {
      return row.bind(1, place).step() ? static_cast<Observation>(row.number(0)) : Observation::boundary;
    };
    if (observation_at(window.first_change) == Observation::tag_set) {
      window.end = first_row_after(window.first_change, "=", Observation::tag_cleared);
      if (window.end == 0) return std::nullopt;
    } else if (window.first_change != 0) {
      window.end = first_row_after(window.first_change - 1, ">=", Observation::boundary);
    }
    if (window.end == 0) window.end = last;
    for (const Position boundary : boundaries_) {
      if (boundary > reached_.position) {
        window.end = std::min(window.end, static_cast<int64_t>(boundary.ordinal));
      }
    }

    const Observation closing = observation_at(window.end);
    if (closing == Observation::applied) {
      window.provenance = Provenance::of_applied(row.text(1), row.bytes(2));
    }
    if (closing == Observation::tag_cleared) window.provenance.tag = row.text(1);
    return window;
  }

  void deliver(const Window& window, ChangeSink& sink) {
    Checkpoint after{{static_cast<uint64_t>(window.end)}, log_.time_of(window.end).value_or("")};
    const int64_t noted = notes_read_through(reached_);
    bool begun = false;
    const auto take = [&](const Change& change) {
      if (!std::exchange(begun, true)) {
        const bool has_rows = window.first_change != 0 && window.first_change <= window.end;
        sink.begin(
            {.position = after.position,
             .commit_time_us = parse_integer<int64_t>(after.token).value_or(0) * 1000,
             .merged_after = has_rows
                                 ? std::optional(Position{static_cast<uint64_t>(window.first_change - 1)})
                                 : std::nullopt,
             .provenance = window.provenance,
             .has_ddl = log_.notes().has_notes(noted, std::numeric_limits<int64_t>::max(), Operation::ddl)});
      }
      sink.add(change);
    };
    const int64_t last_note = log_.notes().read(noted, take);
    read_net_changes(log_, later_, position(), window.end, take);
    read_messages(database_, log_.name(), position(), window.end, take);
    if (last_note > window.end) after.token += fmt::format(" {}", last_note);
    if (begun) sink.commit();
    reached_ = after;
  }

  ChangeLog& log_;
  Database& database_;
  LaterObservations later_{database_};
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
    if (log.time_of(row) == time_in(resume)) return;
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
