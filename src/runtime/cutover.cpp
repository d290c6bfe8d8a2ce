#include "runtime/cutover.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "config/topology.h"
#include "copy/omissions.h"
#include "runtime/changed_rows.h"
#include "runtime/engines.h"
#include "runtime/operations.h"
#include "runtime/overview.h"
#include "runtime/run_setup.h"
#include "runtime/sequences.h"
#include "runtime/stage_rules.h"
#include "runtime/unlogged_data.h"
#include "runtime/waiting.h"
#include "trail/trail_reader.h"

namespace tandem {
namespace {

constexpr Duration least_quiet = 1s;

class Cutover {
 public:
  Cutover(const Setup& setup, const ApplyConfig& apply, const CutoverOptions& options, Clock& clock,
          std::stop_token stop)
      : setup_(setup),
        apply_(apply),
        capture_(setup.config().capture(apply.trail)),
        options_(options),
        clock_(clock),
        stop_(std::move(stop)),
        trail_(setup.trail(apply.trail)) {}
  Cutover(const Cutover&) = delete;
  Cutover& operator=(const Cutover&) = delete;

  ~Cutover() {
    try {
      trail_.remove_cursor(cursor("cutover"));
    } catch (const Error& error) {
      log::write(log::Level::warning, error.what());
    }
  }

  CutoverResult run() {
    if (options_.is_full) trail_.remove_cursor(cursor("prepared"));
    source_ = setup_.open_source(capture_, apply_.name, stop_);
    trail_.write_cursor(cursor("cutover"), trail_.head().position);
    if (!drain()) return std::move(result_);
    const Position drained = read_status(setup_, apply_.name).progress.position.value_or(Position());
    trail_.write_cursor(cursor("cutover"), drained);
    if (options_.prepares) {
      compare(drained);
    } else {
      switch_after(drained);
    }
    if (result_.reasons.empty() && options_.reverses) reverse();
    return std::move(result_);
  }

 private:
  std::string cursor(std::string_view purpose) const {
    return fmt::format("{}+{}{}", apply_.name, purpose, Trail::optional_suffix);
  }

  void switch_after(Position drained) {
    options_.say(fmt::format("Drained to position {}.", drained.to_string()));
    clock_.sleep(least_quiet, stop_);
    if (!is_quiet_since(drained)) return;
    options_.say("Writes to the source have stopped.");
    set_sequences_and_views();
    compare(drained);
    look_for_unlogged_data();
    is_quiet_since(drained);
  }

  // Whatever is not running is run for the purpose.
  bool drain() {
    RunOptions once{.once = true};
    for (const std::string& name : {capture_.name, apply_.name}) {
      if (!setup_.stage(name).is_running()) once.only.push_back(name);
    }
    const RunOutcome outcome = once.only.empty() ? RunOutcome::done : run_setup(setup_, once, clock_, stop_);
    throw_if_stopped(stop_);
    if (outcome == RunOutcome::done && once.only.size() == 2) return true;
    const std::vector<std::string> missing = wait_until_applied(
        setup_, outcome == RunOutcome::done ? options_.timeout : 0s, clock_, stop_, apply_.name);
    for (const std::string& lack : missing) result_.reasons.push_back("not everything is applied: " + lack);
    if (outcome != RunOutcome::done && missing.empty()) {
      result_.reasons.emplace_back("replication has failed; the log says why");
    }
    return result_.reasons.empty();
  }

  bool is_quiet_since(Position position) {
    const size_t earlier = result_.reasons.size();
    // The capture itself writes for moments.
    std::vector<std::string> writers = source_->open_writers();
    for (int look = 0; look < 3 && !writers.empty(); ++look) {
      clock_.sleep(100ms, stop_);
      writers = source_->open_writers();
    }
    if (!writers.empty()) {
      result_.reasons.push_back("the source has a write that is not committed, by " + name_some(writers));
    }
    if (!writers.empty() || (earlier == 0 && !drain())) return false;
    TrailReader reader(trail_, position);
    if (const TransactionHeader* transaction = reader.next_transaction()) {
      const std::string time = format_time(transaction->commit_time_us);
      const Change* change = reader.next_change();
      result_.reasons.push_back(fmt::format(
          "the source is still being written: {} at {}",
          change->is_note()
              ? change->describe()
              : fmt::format("{} on {}", name_of(change->operation), change->table().name.to_string()),
          time));
    }
    return result_.reasons.size() == earlier;
  }

  void set_sequences_and_views() {
    const auto target = setup_.open_target(apply_, stop_);
    target->begin({.epoch = target->current_epoch()});
    const SequencesSet set = set_sequences(setup_, apply_, *source_, *target);
    target->commit();
    result_.reasons.insert(result_.reasons.end(), set.problems.begin(), set.problems.end());
    if (set.count > 0) options_.say(fmt::format("Set {}.", counted(set.count, "sequence")));
    if (!options_.accepts_unlogged) refresh_unlogged_data(*target);
    refresh_views(*target);
    const Omissions omissions(*target, setup_.stage(apply_.name).id());
    for (const Omission& omission : omissions.all()) {
      options_.say(fmt::format("The target lacks {}: {}.", omission.what, omission.why));
    }
  }

  void refresh_unlogged_data(Target& target) {
    const WriterPermit permit{.epoch = target.current_epoch()};
    const std::vector<std::string> problems = bring_unlogged_data(setup_, apply_, target, permit, stop_);
    for (const std::string& problem : problems)
      result_.reasons.push_back(problem + "; fix that, or add --accept-unlogged");
    if (!problems.empty()) return;
    target.begin(permit);
    Omissions omissions(target, setup_.stage(apply_.name).id());
    omissions.forget(unlogged_data_id);
    target.commit();
    setup_.stage(apply_.name).set_omissions(omissions.all());
  }

  // One may read another through a function, which no catalog shows, so all are refreshed again after a
  // failure.
  void refresh_views(Target& target) {
    const std::vector<TableName> views = source_->filled_views();
    std::vector<std::string> failures;
    for (size_t before = views.size() + 1; !views.empty(); before = std::exchange(failures, {}).size()) {
      for (const TableName& view : views) {
        try {
          if (target.schema().refresh_view(view)) {
            options_.say(fmt::format("Refreshed {}.", view.to_string()));
          }
        } catch (const Error& error) {
          if (!error.is_lasting()) throw;
          failures.push_back(fmt::format("{} could not be refreshed: {}", view.to_string(), error.what()));
        }
      }
      if (failures.empty() || failures.size() >= before) break;
    }
    result_.reasons.insert(result_.reasons.end(), failures.begin(), failures.end());
  }

  // A row that is undecided because it is being written has a change after `drained`, so it is compared next
  // time.
  void compare(Position drained) {
    const std::map<std::string, Position> cursors = trail_.cursors();
    const auto prepared = cursors.find(cursor("prepared"));
    const std::optional<Position> since = prepared == cursors.end() || source_->may_miss_rewrites()
                                              ? std::nullopt
                                              : std::optional(prepared->second);
    result_.tables = compare_changes(setup_, apply_, since, !options_.prepares && !options_.accepts_unlogged,
                                     clock_, stop_);
    std::vector<std::string> unequal;
    uint64_t rows = 0;
    for (const TableReport& table : result_.tables) {
      const bool is_only_moving =
          table.faults() + table.parked == 0 && table.problem.empty() && !table.is_stalled;
      if (!table.is_equal() && !(options_.prepares && is_only_moving)) {
        unequal.push_back(table.table.to_string());
      }
      rows += table.rows;
    }
    if (!unequal.empty()) {
      result_.reasons.push_back(
          fmt::format("not shown to be equal: {}; see `tandem compare --stage {} --repair{}`",
                      name_some(unequal), apply_.name, setup_.command_suffix()));
      return;
    }
    options_.say(fmt::format("Compared {}{} in {}: equal.", counted(rows, "row"),
                             since ? " that changed since the preparation" : "",
                             counted(result_.tables.size(), "table")));
    if (since || options_.prepares) trail_.write_cursor(cursor("prepared"), drained);
  }

  void look_for_unlogged_data() {
    if (carries_large_objects(setup_, apply_)) return;
    const bool has_rows = carries_unlogged_data(setup_, apply_);
    std::vector<SourceTable> left_out = source_->list_tables();
    std::erase_if(left_out, [&](const SourceTable& table) {
      return has_rows || table.left_out_because.empty() ||
             !filter_for(capture_.tables).selects(table.aliases) ||
             !filter_for(apply_.tables).selects(table.aliases);
    });
    const std::vector<std::string> unlogged = source_->unlogged_data(left_out);
    if (unlogged.empty() || options_.accepts_unlogged) return;
    result_.reasons.push_back(fmt::format(
        "no log carries {}; move or rebuild that yourself, and add --accept-unlogged", name_some(unlogged)));
  }

  void reverse() {
    SyncOptions back{
        .source = apply_.database.url(),
        .target = capture_.database.url(),
        .state_directory = setup_.config().state_directory + "-reverse",
        .tables = apply_.tables.include.empty() ? capture_.tables.include : apply_.tables.include,
        .excluded = capture_.tables.exclude,
        .copy = "none"};
    if (capture_.uses_triggers && back.source.engine == back.target.engine) back.method = "trigger";
    back.excluded.insert(back.excluded.end(), apply_.tables.exclude.begin(), apply_.tables.exclude.end());
    const Setup way_back = Setup::for_sync(setup_.files(), matching_patterns(back));
    // Run now, so that it knows the tables as they are before the application changes any.
    if (run_setup(way_back, {.once = true}, clock_, stop_) != RunOutcome::done) {
      result_.reasons.emplace_back("replication back could not be set up; the log says why");
      return;
    }
    pause_stage(setup_, apply_.name, clock_);
    result_.reverse_state = way_back.config().state_directory;
  }

  // A pattern that matches no table is an error, and the target lacks those that were excluded.
  SyncOptions matching_patterns(SyncOptions back) const {
    const auto viewer = engine_for(back.source).open_viewer(back.source, stop_);
    const std::vector<TableAliases> tables = aliases_of(viewer->list_tables());
    for (auto* patterns : {&back.tables, &back.excluded}) {
      std::erase_if(*patterns, [&](const std::string& pattern) {
        return std::ranges::none_of(
            tables, [&](const TableAliases& table) { return TablePattern(pattern).matches(table); });
      });
    }
    return back;
  }

  const Setup& setup_;
  const ApplyConfig& apply_;
  const CaptureConfig& capture_;
  const CutoverOptions& options_;
  Clock& clock_;
  std::stop_token stop_;
  Trail trail_;
  std::unique_ptr<Source> source_;
  CutoverResult result_;
};

}  // namespace

CutoverResult cut_over(const Setup& setup, const ApplyConfig& apply, const CutoverOptions& options,
                       Clock& clock, const std::stop_token& stop) {
  if (!setup.stage(apply.name).identity() || !setup.trail(apply.trail).manifest_digest()) {
    throw usage_error(fmt::format("{} has not run yet", apply.name),
                      "run it, and cut over once it has caught up");
  }
  setup.config().capture(apply.trail).database.url();
  if (options.reverses && Topology(setup.config()).is_in_loop(apply)) {
    throw usage_error(fmt::format("changes to {} flow back already", apply.database.name),
                      "remove --reverse");
  }
  if (options.reverses && !rule_chain_of(setup, apply).is_plain()) {
    throw usage_error(fmt::format("the rules of {} cannot be turned round by themselves", apply.name),
                      "remove --reverse, and write a config for the way back");
  }
  return Cutover(setup, apply, options, clock, stop).run();
}

}  // namespace tandem
