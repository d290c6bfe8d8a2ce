#include "cli/compare_output.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cli/json_output.h"
#include "views/findings_view.h"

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
  for (const TableReport& report : reports) tables.push_back(to_json(report));
  print({{"tables", tables}, {"not_compared", not_compared}});
}

}  // namespace tandem::cli
