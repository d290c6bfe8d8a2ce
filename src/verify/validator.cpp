#include "verify/validator.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

// Starting on a table costs about as much as reading this many rows.
constexpr uint64_t least_rows_charged = 100;
// A schema change takes a moment to reach both sides.
constexpr int rounds_of_grace = 3;

}  // namespace

// Queues the table's earlier findings for a recheck. A row that only a scan can find waits for the sweep.
void Validator::add_kept_rows(const TableName& name, bool has_been_swept) {
  const auto kept = record_.tables.find(name);
  const Watched table =
      kept == record_.tables.end() || kept->second.rows.empty() ? nullptr : tables_.find(name);
  if (!table) return;
  if (kept->second.identifying != table->pair.identifying_names()) {
    kept->second.rows.clear();
    record_.spoil_cycle("the key of " + name.to_string() + " has changed");
    record_.pending.reset();
  }
  std::vector<Suspect> suspects;
  for (const auto& [id, row] : kept->second.rows) {
    const bool can_look_up = table->can_look_up && can_find_by(row.key.view());
    if (!can_look_up && !has_been_swept && settings_.sweep_rows > 0) continue;
    suspects.push_back({id, row.key});
  }
  for (Suspect& suspect : suspects) recheck_queue_.add(table, std::move(suspect));
}

void Validator::look_up(const Watched& table, std::vector<OwnedRow> rows, bool are_keys) {
  const TablePair& pair = table->pair;
  tables_.attempt(pair.schema().name, [&] {
    if (!are_keys) rows = hash_diff_.viewers().source->change_probe().keys_of(pair.schema(), rows);
    std::erase_if(rows, [](const OwnedRow& key) { return !can_find_by(key.view()); });
    if (rows.empty()) return;
    const uint64_t count = rows.size();
    hash_diff_.find_suspects(pair, {.keys = std::move(rows)},
                             [&](Suspect suspect) { recheck_queue_.add(table, std::move(suspect)); });
    record_.checked += count;
  });
}

bool Validator::read_feeds(const Moment& now) {
  Sample sample(tables_, settings_.rows_per_table, std::bind_front(&Validator::look_up, this));
  bool has_more = false;
  for (const auto& feed : feeds_) {
    const Backlog backlog = feed->gather(sample, now.position);
    has_more = has_more || backlog == Backlog::left;
    if (backlog == Backlog::unseen && settings_.sweep_rows == 0) {
      record_.spoil_cycle("the log cannot be read until the source's open transactions end");
    }
    if (backlog == Backlog::skipped && !settings_.rows_per_table && settings_.sweep_rows == 0) {
      record_.spoil_cycle("more rows changed than could be followed");
    }
  }
  sample.hand_over();
  if (!has_more) record_.trail_position = now.position;
  return has_more;
}

uint64_t Validator::estimate_rows() {
  uint64_t rows = 0;
  for (const auto& entry : tables_.choice().tables()) {
    tables_.attempt(entry.first,
                    [&] { rows += hash_diff_.viewers().source->estimate_rows(entry.second.schema); });
  }
  return rows;
}

void Validator::note_sweep(const TableName& name, const std::string& problem) {
  TableFindings& table = record_.tables[name];
  if (!problem.empty() && !table.has_failed_sweep) {
    log::warning("{} cannot be read to its end; see `tandem findings`", name.to_string());
  }
  table.has_failed_sweep = !problem.empty();
  table.problem = problem;
}

// Returns whether the pass is over.
bool Validator::sweep(Cycle& cycle) {
  if (record_.rows_to_sweep == 0) record_.rows_to_sweep = estimate_rows();
  for (uint64_t spent = 0;;) {
    const std::map<TableName, SourceTable>& chosen = tables_.choice().tables();
    if (cycle.cursor.leg == SweepCursor::Leg::done || !chosen.contains(cycle.table)) {
      const auto next = chosen.upper_bound(cycle.table);
      if (next == chosen.end()) return true;
      cycle.table = next->first;
      cycle.cursor = {};
    }
    if (spent >= settings_.sweep_rows) return false;
    const Watched table = tables_.find(cycle.table);
    SweptRows swept;
    const auto go_on = [&] {
      swept = sweep_on(*table, cycle.cursor, settings_.sweep_rows - spent, hash_diff_,
                       [&](Suspect suspect) { recheck_queue_.add(table, std::move(suspect)); });
    };
    if (!table || !tables_.attempt(cycle.table, go_on)) {
      // A moment's trouble should not cost a whole pass.
      const auto trouble = tables_.troubles().find(cycle.table);
      if ((trouble == tables_.troubles().end() ? ++sweep_failures_ : trouble->second.rounds) <
          rounds_of_grace) {
        return false;
      }
      cycle.cursor = {SweepCursor::Leg::done};
      cycle.gap = trouble == tables_.troubles().end() ? tables_.last_failure()
                                                      : cycle.table.to_string() + " cannot be checked";
      if (trouble == tables_.troubles().end()) {
        note_sweep(cycle.table, tables_.last_failure().substr(cycle.table.to_string().size() + 2));
      }
    } else if (cycle.cursor.leg == SweepCursor::Leg::done) {
      if (record_.tables.contains(cycle.table)) note_sweep(cycle.table, "");
      add_kept_rows(cycle.table, true);
    }
    sweep_failures_ = 0;
    cycle.rows += swept.checked;
    record_.checked += swept.checked;
    spent += std::max(swept.read, least_rows_charged);
  }
}

void Validator::paced(Duration& due_at, const std::function<void()>& work) {
  const Duration start = clock_.elapsed();
  if (start < due_at) return;
  const Duration waited_before = recheck_queue_.time_waited();
  work();
  const Duration reading = clock_.elapsed() - start - (recheck_queue_.time_waited() - waited_before);
  due_at = start + reading * 100 / settings_.load_percent;
}

void Validator::note_troubles(bool is_being_built) {
  std::erase_if(record_.tables,
                [&](const auto& entry) { return !tables_.choice().tables().contains(entry.first); });
  for (auto& [name, table] : record_.tables) {
    if (!table.problem.empty() && !table.has_failed_sweep && tables_.find(name)) table.problem.clear();
  }
  for (const auto& [name, trouble] : tables_.troubles()) {
    if (trouble.rounds < rounds_of_grace || is_being_built) continue;
    if (std::exchange(record_.tables[name].problem, trouble.what) != trouble.what) {
      log::warning("{} cannot be checked: {}", name.to_string(), trouble.what);
    }
  }
}

void Validator::end_cycle(const Cycle& cycle) {
  record_.last_gap = cycle.gap;
  record_.pending = cycle.gap.empty() ? std::optional(cycle.start) : std::nullopt;
  // Without a sweep, nothing finds the unkept faults again, so forget them only once the kept ones are gone.
  if (settings_.sweep_rows > 0 || record_.count(true) == 0) record_.end_pass();
  if (settings_.sweep_rows == 0) return;
  ++record_.sweeps;
  record_.rows_to_sweep = cycle.rows;
}

bool Validator::run_round(const Moment& now, bool is_being_built) {
  Cycle& cycle = record_.cycle ? *record_.cycle : record_.cycle.emplace(Cycle{.start = now});
  tables_.begin_round();
  const auto& chosen = tables_.choice().tables();
  std::erase_if(record_.watched, [&](const auto& table) { return !chosen.contains(table.first); });
  for (const auto& [name, table] : chosen) record_.watched.try_emplace(name, TableStanding{now.time_us});
  recheck_queue_.set_moment(now);
  std::vector<TableName> with_findings;
  with_findings.reserve(record_.tables.size());
  for (const auto& [name, table] : record_.tables) with_findings.push_back(name);
  for (const TableName& name : with_findings) add_kept_rows(name, false);

  bool has_more = false;
  bool is_cycle_over = false;
  // Without sampling, the feeds must keep up with every change, so they are not throttled.
  if (!settings_.rows_per_table) feeds_due_at_ = Duration::min();
  paced(feeds_due_at_, [&] {
    has_more = read_feeds(now);
    is_cycle_over = settings_.sweep_rows == 0 && !has_more;
  });
  if (settings_.sweep_rows > 0) {
    paced(sweep_due_at_, [&] {
      is_cycle_over = sweep(cycle);
      recheck_queue_.conclude();
    });
  }
  recheck_queue_.conclude();

  note_troubles(is_being_built);
  if (settings_.sweep_rows == 0 && !tables_.last_failure().empty()) {
    record_.spoil_cycle(tables_.last_failure());
  }
  if (is_cycle_over) {
    end_cycle(cycle);
    record_.cycle.reset();
  }
  record_.verify();
  ++record_.rounds;
  return has_more;
}

}  // namespace tandem
