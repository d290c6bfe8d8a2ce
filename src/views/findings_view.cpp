#include "views/findings_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"

namespace tandem {

std::vector<FoundTable> found_tables(const std::string& stage, const ValidationRecord& record,
                                     bool with_undecided) {
  std::vector<FoundTable> tables;
  for (const auto& [name, findings] : record.tables) {
    FoundTable table{stage, name, findings};
    for (const auto& [id, row] : findings.rows) {
      if (row.is_fault() || with_undecided) table.rows.push_back(row);
    }
    std::ranges::sort(table.rows, precedes, &KeptRow::finding);
    if (!table.rows.empty() || !findings.is_sound()) tables.push_back(std::move(table));
  }
  return tables;
}

std::string id_of(const RowFinding& finding) { return fmt::format("{:016x}", finding.id); }

Json to_json(const std::vector<FoundTable>& tables) {
  Json list = Json::array();
  for (const FoundTable& table : tables) {
    const Json place = {{"stage", table.stage}, {"table", table.name.to_string()}};
    if (!table.findings.problem.empty()) {
      list.emplace_back(place).update({{"verdict", "unchecked"}, {"error", table.findings.problem}});
    }
    for (const KeptRow& row : table.rows) {
      Json& json = list.emplace_back(place);
      json["id"] = id_of(row.finding);
      add_finding(json, row.finding, table.findings.identifying);
      json["since"] = format_time(row.found.time_us);
      if (row.found.position) json["position"] = row.found.position->to_string();
      if (row.is_fault() && !table.findings.repair_problem.empty()) {
        json["error"] = table.findings.repair_problem;
      }
    }
  }
  return list;
}

Json to_json(const SchemaDifference& difference) {
  Json json = {{"object", difference.object},
               {"verdict", name_of(difference.verdict)},
               {"severity", name_of(difference.severity)},
               {"attributes", Json::array()}};
  const auto or_null = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  for (const auto& [name, on_source, on_target] : difference.attributes) {
    json["attributes"].push_back(
        {{"name", name}, {"source", or_null(on_source)}, {"target", or_null(on_target)}});
  }
  if (!difference.table.empty()) json["table"] = difference.table;
  if (!difference.error.empty()) json["error"] = difference.error;
  return json;
}

Json to_json(const SchemaReport& report) {
  Json json = {{"objects", report.objects},
               {"equal", report.is_equal()},
               {"repaired", report.repaired},
               {"differences", Json::array()}};
  for (const SchemaDifference& difference : report.differences)
    json["differences"].push_back(to_json(difference));
  if (!report.problem.empty()) json["error"] = report.problem;
  if (!report.why_undecided.empty()) json["undecided_because"] = report.why_undecided;
  return json;
}

Json to_json(const TableReport& report) {
  Json table = {{"table", report.table.to_string()},
                {"rows", report.rows},
                {"different", report.different},
                {"missing", report.missing},
                {"extra", report.extra},
                {"undecided", report.undecided},
                {"parked", report.parked},
                {"repaired", report.repaired},
                {"equal", report.is_equal()},
                {"keys", Json::array()}};
  if (!report.problem.empty()) table["error"] = report.problem;
  if (!report.why_undecided.empty()) table["undecided_because"] = report.why_undecided;
  std::vector<RowFinding> findings = report.findings;
  std::ranges::sort(findings, precedes);
  for (const RowFinding& finding : findings)
    add_finding(table["keys"].emplace_back(), finding, report.identifying);
  return table;
}

}  // namespace tandem
