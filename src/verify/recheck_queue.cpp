#include "verify/recheck_queue.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "verify/comparer.h"

namespace tandem {

void RecheckQueue::add(const Watched& table, Suspect suspect) {
  const TableName& name = table->pair.schema().name;
  if (const auto open = cases_.find(name); open != cases_.end() && open->second.table->pair != table->pair) {
    conclude();
  }
  TableSuspects& open = cases_[name];
  open.table = table;
  if (!open.ids.insert(suspect.id).second) return;
  open.suspects.push_back(std::move(suspect));
  if (++size_ >= most_suspects_of(table->pair)) conclude();
}

void RecheckQueue::recheck(const std::vector<TableSuspects*>& cases, Corrections* corrections) {
  std::vector<RecheckRequest> requests;
  for (TableSuspects* open : cases) {
    const TablePair& pair = open->table->pair;
    open->report = {.table = pair.schema().name, .identifying = pair.identifying_names()};
    requests.push_back({{context_.viewers, pair, {}}, open->suspects, &open->report});
  }
  settle(std::move(requests), *context_.aligner, {std::numeric_limits<size_t>::max(), corrections}, clock_,
         stop_);
}

bool RecheckQueue::has_new_faults(const TableSuspects& rechecked) const {
  const auto known = record_.tables.find(rechecked.report.table);
  return std::ranges::any_of(rechecked.report.findings, [&](const RowFinding& finding) {
    if (!is_fault(finding.verdict)) return false;
    if (known == record_.tables.end()) return true;
    const auto row = known->second.rows.find(finding.id);
    return row == known->second.rows.end() || !row->second.is_fault();
  });
}

void RecheckQueue::conclude() {
  const Duration start = clock_.elapsed();
  std::map<TableName, TableSuspects> cases = std::exchange(cases_, {});
  size_ = 0;
  if (cases.empty()) return;
  std::vector<TableSuspects*> all;
  all.reserve(cases.size());
  for (auto& [name, open] : cases) all.push_back(&open);
  try {
    recheck(all, nullptr);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::usage) throw;
    for (TableSuspects* open : all) {
      open->is_void = !tables_.attempt(open->table->pair.schema().name, [&] { recheck({open}, nullptr); });
    }
  }
  std::optional<TableChoice> catalog;
  for (TableSuspects* rechecked : all) {
    const TableName& name = rechecked->table->pair.schema().name;
    const bool is_news = has_new_faults(*rechecked);
    const bool will_repair = context_.corrections != nullptr && rechecked->report.faults() > 0;
    // Rows read with an outdated definition can look different.
    if (!rechecked->is_void && (is_news || will_repair)) {
      rechecked->is_void =
          !tables_.is_current(rechecked->table, catalog ? *catalog : catalog.emplace(tables_.list_afresh()));
    }
    if (rechecked->is_void) {
      record_.spoil_cycle(tables_.last_failure());
      continue;
    }
    record_.note(rechecked->report, rechecked->suspects, now_);
    if (is_news) {
      log::warning("{}: {} different, {} missing and {} extra", name.to_string(), rechecked->report.different,
                   rechecked->report.missing, rechecked->report.extra);
    }
    if (will_repair) repair(*rechecked);
  }
  if (!context_.aligner->is_exact()) time_waited_ += clock_.elapsed() - start;
}

// Bisects to find the rows that the target refuses, so that they do not block the other repairs. The target's
// errors can quote values, so they are not logged.
void RecheckQueue::repair_some(TableSuspects& rechecked, const std::vector<Suspect>& faults) {
  int tries_left = 30;
  const TableName name = rechecked.report.table;
  TableFindings& findings = record_.tables[name];
  for (std::vector<std::span<const Suspect>> parts = {faults}; !parts.empty();) {
    const std::span<const Suspect> part = parts.back();
    parts.pop_back();
    rechecked.suspects.assign(part.begin(), part.end());
    if (!tables_.attempt(name, [&] { recheck({&rechecked}, context_.corrections); })) return;
    findings.repaired += rechecked.report.repaired;
    if (rechecked.report.problem.empty()) continue;
    if (std::exchange(findings.repair_problem, rechecked.report.problem).empty()) {
      log::warning("some rows of {} cannot be repaired; see `tandem findings`", name.to_string());
    }
    if (part.size() > 1 && --tries_left > 0) {
      parts.insert(parts.end(), {part.first(part.size() / 2), part.subspan(part.size() / 2)});
      continue;
    }
    for (const Suspect& fault : part) refused_[fault.id] = clock_.elapsed() + 1min;
  }
}

// A repair opens new views, and judges the rows again in those before it writes.
void RecheckQueue::repair(TableSuspects& rechecked) {
  const TableName name = rechecked.report.table;
  std::unordered_set<uint64_t> faults;
  for (const RowFinding& finding : rechecked.report.findings) {
    if (is_fault(finding.verdict)) faults.insert(finding.id);
  }
  std::erase_if(refused_, [&](const auto& entry) { return entry.second <= clock_.elapsed(); });
  std::vector<Suspect> suspects = std::move(rechecked.suspects);
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return !faults.contains(suspect.id) || refused_.contains(suspect.id);
  });
  if (suspects.empty()) return;
  TableFindings& findings = record_.tables[name];
  const uint64_t repaired_before = findings.repaired;
  repair_some(rechecked, suspects);
  const uint64_t repaired = findings.repaired - repaired_before;
  rechecked.suspects = std::move(suspects);
  if (repaired == 0) return;
  log::info("{}: repaired {}", name.to_string(), counted(repaired, "row"));
  record_.repaired += repaired;
  // Only reading a row again clears its finding.
  if (tables_.attempt(name, [&] { recheck({&rechecked}, nullptr); })) {
    record_.note(rechecked.report, rechecked.suspects, now_);
  }
}

}  // namespace tandem
