#include "web/inspections.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "runtime/compare/schema_comparison.h"
#include "runtime/status/overview.h"
#include "views/findings_view.h"

namespace tandem {
namespace {

constexpr size_t most_findings_kept = 1000;

// Records a report's findings, without the rows that have been repaired.
void note_outcome(ValidationRecord& record, TableReport report, const std::vector<RowFinding>& asked,
                  const Moment& now) {
  std::vector<Suspect> suspects;
  for (const RowFinding& finding : asked) suspects.push_back({finding.id});
  if (report.faults() == report.repaired) {
    // A validation may have listed rows that the comparison has only counted.
    TableFindings& table = record.tables[report.table];
    const auto unlisted = std::ranges::count_if(asked, [&](const RowFinding& row) {
      return !table.rows.contains(row.id) && !table.unkept_ids.contains(row.id);
    });
    table.unkept -= std::min<uint64_t>(table.unkept, unlisted);
    std::erase_if(report.findings, [](const RowFinding& finding) { return is_fault(finding.verdict); });
  }
  record.note(report, suspects, now);
}

}  // namespace

std::vector<CapturedTable> tables_of(const Setup& setup, const ApplyConfig& apply) {
  std::vector<CapturedTable> tables = setup.trail(apply.trail).read_manifest().value_or(Manifest()).tables;
  const TableFilter filter = filter_for(apply.tables);
  std::erase_if(tables, [&](const CapturedTable& table) { return !filter.selects(table.aliases); });
  return tables;
}

void Inspections::start(std::shared_ptr<const Setup> setup, Order order) {
  const std::lock_guard lock(mutex_);
  if (state_["state"] == "running") {
    throw operator_error("a comparison is running", "wait for its end, or cancel it");
  }
  state_ = {{"state", "running"},
            {"stage", order.subject.name},
            {"repair", order.repairs},
            {"started", format_time(system_clock().wall_time_us())},
            {"rows", 0},
            {"fraction_done", 0}};
  thread_ =
      std::jthread([this, setup = std::move(setup), order = std::move(order)](const std::stop_token& stop) {
        Json end = {{"state", "done"}};
        try {
          compare(*setup, order, stop);
        } catch (const Stopped&) {
          end = {{"state", "cancelled"}};
        } catch (const Error& error) {
          end = {{"state", "failed"}, {"error", error.what()}, {"fix", error.fix()}};
        } catch (const std::exception& error) {
          end = {{"state", "failed"}, {"error", error.what()}};
        }
        const std::lock_guard at_end(mutex_);
        state_.update(end);
      });
}

void Inspections::compare(const Setup& setup, const Order& order, const std::stop_token& stop) {
  Clock& clock = system_clock();
  Moment start{.time_us = clock.wall_time_us()};
  std::set<uint64_t> revisions;
  if (const ApplyConfig* apply = setup.config().find_apply(order.subject.apply)) {
    for (const CapturedTable& table : tables_of(setup, *apply)) revisions.insert(table.revision);
    const StageStatus status =
        read_apply_status(setup, *apply, read_capture_status(setup, apply->trail, clock), clock);
    start = {status.progress.position,
             start.time_us - static_cast<int64_t>(status.lag_seconds.value_or(0) * 1e6)};
  }
  Comparison comparison(&setup, order.subject,
                        {.tables = {order.tables}, .most_findings = most_findings_kept}, clock, stop);
  std::vector<TableReport> reports = comparison.blank_reports();
  const uint64_t total = comparison.estimate_rows(reports);
  const auto on_rows = [&](uint64_t rows) {
    const std::lock_guard lock(mutex_);
    const uint64_t done = state_["rows"].get<uint64_t>() + rows;
    state_["rows"] = done;
    state_["fraction_done"] = static_cast<double>(done) / static_cast<double>(std::max(total, done + 1));
  };
  comparison.run(reports, order.repairs ? RepairMode::write : RepairMode::none, {on_rows});
  const bool takes_schema = order.tables.empty() && order.subject.schema != false;
  keep(order, reports, start, revisions,
       takes_schema ? std::optional(SchemaComparison(&setup, order.subject, {}, clock, stop).compare())
                    : std::nullopt);
}

void Inspections::keep(const Order& order, const std::vector<TableReport>& reports, const Moment& start,
                       const std::set<uint64_t>& revisions, const std::optional<SchemaReport>& schema) {
  const std::lock_guard lock(mutex_);
  state_.update({{"fraction_done", 1}, {"tables", Json::array()}});
  for (const TableReport& report : reports) state_["tables"].push_back(to_json(report));
  if (schema) state_["schema"] = to_json(*schema);
  if (order.subject.name != order.subject.apply) return;
  ValidationRecord& record = records_[order.subject.name];
  if (order.tables.empty()) {
    record = {.schema = schema};
    revisions_[order.subject.name] = revisions;
  }
  for (const TableReport& report : reports) {
    record.tables.erase(report.table);
    note_outcome(record, report, report.findings, start);
    TableFindings& table = record.tables[report.table];
    table.problem = report.problem;
    table.unkept = 0;
    table.unkept = report.faults() - std::min(report.faults(), report.repaired + table.wrong_rows());
    record.watched[report.table] = {start.time_us, report.is_equal() ? std::optional(start) : std::nullopt};
  }
}

void Inspections::cancel() {
  const std::lock_guard lock(mutex_);
  thread_.request_stop();
}

Json Inspections::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::optional<ValidationRecord> Inspections::record_of(const std::string& apply) const {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(apply);
  return found == records_.end() ? std::nullopt : std::optional(found->second);
}

void Inspections::note_repair(const std::string& apply, const std::vector<RowFinding>& asked,
                              const TableReport& report) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(apply);
  if (found != records_.end())
    note_outcome(found->second, report, asked, {.time_us = system_clock().wall_time_us()});
}

std::set<uint64_t> Inspections::compared_in(const std::string& apply) const {
  const std::lock_guard lock(mutex_);
  return revisions_.contains(apply) ? revisions_.at(apply) : std::set<uint64_t>();
}

void Inspections::forget() {
  const std::lock_guard lock(mutex_);
  thread_.request_stop();
  records_.clear();
  revisions_.clear();
}

}  // namespace tandem
