#include "cli/compare_output.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cli/json_output.h"

namespace tandem::cli {
namespace {

std::vector<RowFinding> in_key_order(std::vector<RowFinding> findings) {
  std::ranges::sort(findings, precedes);
  return findings;
}

std::string describe_table(const TableReport& report) {
  std::vector<std::string> counts = {counted(report.rows, "row")};
  for (const auto& [count, word] : {std::pair{report.different, "different"},
                                    {report.missing, "missing"},
                                    {report.extra, "extra"},
                                    {report.undecided - report.parked, "undecided"},
                                    {report.parked, "parked"},
                                    {report.repaired, "repaired"}}) {
    if (count > 0) counts.push_back(fmt::format("{} {}", count, word));
  }
  if (counts.size() == 1 && report.is_equal()) counts.emplace_back("equal");
  std::string text = fmt::format("{}: {}\n", report.table.to_string(),
                                 report.has_failed ? report.problem : join(counts, ", "));
  if (!report.problem.empty() && !report.has_failed) text += fmt::format("  {}\n", report.problem);
  uint64_t listed = 0;
  for (const RowFinding& finding : in_key_order(report.findings)) {
    text += fmt::format("  {:<9}  {}\n", name_of(finding.verdict), finding.describe(report.identifying));
    listed += finding.rows;
  }
  if (listed > 0 && listed < report.faults() + report.undecided) text += "  ... (--limit shows more)\n";
  if (!report.why_undecided.empty()) {
    text += fmt::format("  Rows are undecided because {}.\n", report.why_undecided);
  }
  if (report.parked > 0) text += "  Parked rows wait in the error queue: see `tandem errors list`.\n";
  return text;
}

}  // namespace

std::string describe(const std::vector<TableReport>& reports) {
  const auto equal = static_cast<size_t>(std::ranges::count_if(reports, &TableReport::is_equal));
  const bool has_repaired =
      std::ranges::any_of(reports, [](const TableReport& report) { return report.repaired > 0; });
  return join(reports, "", describe_table) +
         fmt::format("{} of {} {} equal{}.\n", equal, counted(reports.size(), "table"),
                     reports.size() == 1 ? "is" : "are", has_repaired ? " now" : "");
}

void print_as_json(const std::vector<TableReport>& reports, const std::vector<std::string>& not_compared) {
  Json tables = Json::array();
  for (const TableReport& report : reports) {
    Json& table = tables.emplace_back(Json{{"table", report.table.to_string()},
                                           {"rows", report.rows},
                                           {"different", report.different},
                                           {"missing", report.missing},
                                           {"extra", report.extra},
                                           {"undecided", report.undecided},
                                           {"parked", report.parked},
                                           {"repaired", report.repaired},
                                           {"equal", report.is_equal()},
                                           {"keys", Json::array()}});
    if (!report.problem.empty()) table["error"] = report.problem;
    if (!report.why_undecided.empty()) table["undecided_because"] = report.why_undecided;
    for (const RowFinding& finding : in_key_order(report.findings)) {
      add_finding(table["keys"].emplace_back(), finding, report.identifying);
    }
  }
  print({{"tables", tables}, {"not_compared", not_compared}});
}

}  // namespace tandem::cli
