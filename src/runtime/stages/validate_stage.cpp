#include "runtime/stages/validate_stage.h"

#include <fmt/format.h>

#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "runtime/compare/checker.h"
#include "runtime/compare/schema_comparison.h"
#include "runtime/plan/neighbours.h"
#include "runtime/status/overview.h"
#include "verify/validator.h"

namespace tandem {
namespace {

// A round waits for the lag to fall below this. With more lag, every changed row would be a suspect, and a
// fence would keep its snapshot open for as long as the lag.
constexpr double most_lag_seconds = 2;
constexpr Duration longest_wait = 1min;

uint64_t scope_of(const ValidateConfig& validation) {
  std::string inputs;
  put_strings(inputs, {validation.source.url().address, validation.target.url().address, validation.apply});
  put_strings(inputs, validation.tables.include);
  put_strings(inputs, validation.tables.exclude);
  for (const ValidationMode mode : validation.modes) put_byte(inputs, static_cast<uint8_t>(mode));
  for (const ValidationRule& rule : validation.rules) {
    put_strings(inputs, {rule.map.table, rule.map.to, rule.match.source, rule.match.target, rule.where.source,
                         rule.where.target});
    for (const auto& [from, to] : rule.map.rename) put_strings(inputs, {from, to});
    for (const auto* names : {&rule.map.drop, &rule.map.keep, &rule.key, &rule.ignored}) {
      put_strings(inputs, *names);
    }
  }
  return checksum(inputs);
}

class ValidateSession {
 public:
  ValidateSession(const Setup& setup, const ValidateConfig& validation, ProgressBoard& board, Clock& clock,
                  std::stop_token stop)
      : setup_(setup),
        validation_(validation),
        board_(board),
        clock_(clock),
        stop_(std::move(stop)),
        record_(setup.read_validation(validation.name)) {
    if (std::exchange(record_.scope, scope_of(validation)) == scope_of(validation)) return;
    // The scope has changed, so progress starts over. Findings stay, since each is rechecked.
    record_.cycle.reset();
    record_.pending.reset();
    record_.verified.reset();
    record_.watched.clear();
    record_.trail_position.reset();
    record_.rows_to_sweep = 0;
  }

  [[noreturn]] void run() {
    await_apply(true);
    Checker checker(&setup_, validation_, clock_, stop_);
    checker.require_fit_for_repair();
    const BySide<Viewer*> spared = checker.spared_viewers();
    const ChoiceSettings choice = checker.choice_settings();
    Watchlist tables(checker.viewers(), choice, clock_);
    HashDiff hash_diff(spared, checker.hash_diff_settings(spared, std::nullopt), clock_, stop_);
    TargetCorrections corrections = checker.corrections();
    const ValidatorSettings settings{validation_.rows_per_table,
                                     has(ValidationMode::sweep) ? validation_.sweep_rows : 0,
                                     validation_.load_percent};
    Validator validator(tables, hash_diff,
                        {checker.viewers(), &checker.aligner(), validation_.repair ? &corrections : nullptr},
                        open_feeds(tables, checker, spared.source->change_probe()), settings, record_, clock_,
                        stop_);
    SchemaComparison schemas(&setup_, validation_, {.most_looks = 1}, clock_, stop_);
    while (true) {
      const Duration start = clock_.elapsed();
      const Moment now = moment(checker.viewers().source->change_probe());
      if (validation_.standby) await_standby(spared.source->change_probe(), now.position);
      board_.update([](StageProgress& progress) { progress.connected = true; });
      compare_schemas(schemas);
      const bool has_more =
          validator.run_round(now, !validation_.apply.empty() && !apply_.progress.settled_on);
      setup_.write_validation(validation_.name, record_);
      board_.update([&](StageProgress& progress) { progress.position = now.position; });
      // Rest for at least half the interval, even after a long round.
      if (!has_more) {
        clock_.sleep(std::max(start + validation_.interval - clock_.elapsed(), validation_.interval / 2),
                     stop_);
      }
      await_apply(false);
    }
  }

 private:
  bool has(ValidationMode mode) const { return validation_.modes.contains(mode); }

  // Spaced out so that it takes load_percent of the time, like the sweep.
  void compare_schemas(SchemaComparison& schemas) {
    const Duration start = clock_.elapsed();
    if (validation_.schema == false) return record_.schema.reset();
    if (start < schemas_due_at_) return;
    SchemaReport report = schemas.compare();
    schemas_due_at_ = start + (clock_.elapsed() - start) * 100 / validation_.load_percent;
    // A long migration can keep a catalog from being read for a while.
    constexpr int failures_of_grace = 3;
    schema_failures_ = report.problem.empty() ? 0 : schema_failures_ + 1;
    if (schema_failures_ > 0 && schema_failures_ < failures_of_grace) return;
    if (!validation_.schema.value_or(!validation_.apply.empty())) {
      if (!report.problem.empty()) return record_.schema.reset();
      for (SchemaDifference& difference : report.differences)
        difference.severity = std::max(difference.severity, Severity::blocks_cutover);
    }
    const uint64_t before = record_.schema_faults();
    record_.note_schema(std::move(report));
    if (record_.schema_faults() > before)
      log::warning("{}; see `tandem findings`", counted(record_.schema_faults(), "schema difference"));
  }

  void say_waiting_for(const std::string& what) {
    board_.update([&](StageProgress& progress) { progress.waiting_for = what; });
  }

  void await_apply(bool is_first) {
    if (validation_.apply.empty()) return;
    const ApplyConfig& apply = setup_.config().apply(validation_.apply);
    for (const Duration start = clock_.elapsed();; clock_.sleep(100ms, stop_)) {
      const StageStatus capture = read_capture_status(setup_, apply.trail, clock_);
      apply_ = read_apply_status(setup_, apply, capture, clock_);
      const bool is_starting = is_first && !apply_.progress.settled_on;
      const bool is_behind = is_starting || apply_.lag_seconds.value_or(most_lag_seconds) >= most_lag_seconds;
      const bool will_gain =
          is_working(apply_.state) && is_working(capture.state) && clock_.elapsed() - start < longest_wait;
      // In a loop, another apply may still be copying into the source.
      const auto has_position = [&](const ApplyConfig* copier) {
        return read_status(setup_, copier->name).progress.position.has_value();
      };
      const bool has_copied =
          apply_.progress.position && setup_.trail(apply.trail).manifest_digest() &&
          std::ranges::all_of(copiers_into(setup_.config(), validation_.source.name), has_position);
      if (has_copied && (!is_behind || !will_gain)) return say_waiting_for({});
      say_waiting_for(apply.name + (has_copied ? " to catch up" : " to make its first copy"));
    }
  }

  // A standby that is behind could agree with the target on a row that both lack.
  void await_standby(ChangeProbe& standby, std::optional<Position> position) {
    for (const Duration start = clock_.elapsed(); standby.log_end().value_or(LogEnd()).flushed < position;
         clock_.sleep(50ms, stop_)) {
      if (clock_.elapsed() - start > longest_wait) {
        throw transient_error("the standby is more than a minute behind",
                              "let it catch up, or remove standby");
      }
      say_waiting_for("the standby to catch up");
    }
    say_waiting_for({});
  }

  Moment moment(ChangeProbe& source) {
    const int64_t now_us = clock_.wall_time_us();
    if (validation_.apply.empty()) {
      const auto end = source.log_end();
      return {end ? std::optional(end->flushed) : std::nullopt, now_us};
    }
    return {apply_.progress.position, now_us - static_cast<int64_t>(apply_.lag_seconds.value_or(0) * 1e6)};
  }

  std::vector<std::unique_ptr<Feed>> open_feeds(Watchlist& tables, const Checker& checker,
                                                ChangeProbe& spared) {
    ChangeProbe& primary = checker.viewers().source->change_probe();
    std::vector<std::unique_ptr<Feed>> feeds;
    if (has(ValidationMode::trail)) {
      const Position applied = apply_.progress.position.value_or(Position());
      feeds.push_back(make_trail_feed(
          setup_.trail(setup_.config().apply(validation_.apply).trail),
          std::min(record_.trail_position.value_or(applied), applied),
          validation_.rows_per_table ? std::nullopt
                                     : std::optional(validation_.name + std::string(Trail::optional_suffix)),
          validation_.excluded_users, checker.trail_translation()));
    }
    if (has(ValidationMode::log)) {
      feeds.push_back(make_log_feed(primary.open_log(), checker.log_translation()));
    }
    if (has(ValidationMode::activity)) feeds.push_back(make_activity_feed(tables, primary, spared));
    return feeds;
  }

  const Setup& setup_;
  const ValidateConfig& validation_;
  ProgressBoard& board_;
  Clock& clock_;
  std::stop_token stop_;
  ValidationRecord record_;
  StageStatus apply_;
  Duration schemas_due_at_ = Duration::min();
  int schema_failures_ = 0;
};

}  // namespace

void run_validation(const Setup& setup, const ValidateConfig& validation, ProgressBoard& board, Clock& clock,
                    const std::stop_token& stop) {
  ValidateSession(setup, validation, board, clock, stop).run();
}

}  // namespace tandem
