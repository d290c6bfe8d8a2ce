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

// Lines that both texts begin or end with are left out.
std::string diff_lines(const SchemaDifference::Attribute& attribute) {
  const auto lines_of = [](const std::string& value) {
    return value.empty() ? std::vector<std::string_view>() : split(trim(value), '\n');
  };
  std::vector<std::string_view> wanted = lines_of(attribute.on_source);
  std::vector<std::string_view> found = lines_of(attribute.on_target);
  for (; wanted.size() > 1 && found.size() > 1 && wanted.back() == found.back(); wanted.pop_back())
    found.pop_back();
  for (; wanted.size() > 1 && found.size() > 1 && wanted.front() == found.front();
       wanted.erase(wanted.begin()))
    found.erase(found.begin());
  const auto marked = [&](char sign, const std::vector<std::string_view>& lines) {
    return lines.empty() ? ""
                         : fmt::format("    {} {}: {}\n", sign, attribute.name,
                                       join(lines, fmt::format("\n    {}   ", sign), std::identity()));
  };
  return marked('-', wanted) + marked('+', found);
}

}  // namespace

std::string describe(const SchemaDifference& difference) {
  const bool is_fault = difference.severity == Severity::fault;
  std::string text = fmt::format("  {:<9}  {}{}\n", name_of(difference.verdict), difference.object,
                                 is_fault ? "" : fmt::format("  ({})", name_of(difference.severity)));
  if (difference.stands_in_way() || difference.verdict == SchemaDifference::Verdict::different)
    text += join(difference.attributes, "", diff_lines);
  return difference.error.empty()
             ? text
             : fmt::format("{}    It could not be repaired: {}\n", text, difference.error);
}

std::string describe(const SchemaReport& report) {
  if (!report.problem.empty()) return fmt::format("The schemas {}\n", report.problem);
  std::vector<std::string> counts = {counted(report.objects, "object")};
  if (report.count(Severity::fault) > 0)
    counts.push_back(counted(report.count(Severity::fault), "difference"));
  if (report.count(Severity::undecided) > 0)
    counts.push_back(fmt::format("{} undecided", report.count(Severity::undecided)));
  if (report.count(Severity::blocks_cutover) > 0)
    counts.push_back(fmt::format("{} in the way of a cutover", report.count(Severity::blocks_cutover)));
  if (counts.size() == 1)
    counts.emplace_back(report.differences.empty() ? "equal" : "no difference that counts");
  if (report.repaired > 0) counts.push_back(fmt::format("{} repaired", report.repaired));
  return fmt::format(
      "Schema: {}{}\n{}{}", join(counts, ", "), report.differences.empty() ? "" : " (- source, + target)",
      join(report.differences, "", [](const SchemaDifference& difference) { return describe(difference); }),
      report.why_undecided.empty()
          ? ""
          : fmt::format("  Objects are undecided because {}.\n", report.why_undecided));
}

std::string describe(const std::vector<TableReport>& reports) {
  const auto equal = static_cast<size_t>(std::ranges::count_if(reports, &TableReport::is_equal));
  const bool has_repaired =
      std::ranges::any_of(reports, [](const TableReport& report) { return report.repaired > 0; });
  return join(reports, "", describe_table) +
         fmt::format("{} of {} {} equal{}.\n", equal, counted(reports.size(), "table"),
                     reports.size() == 1 ? "is" : "are", has_repaired ? " now" : "");
}

void print_as_json(const std::vector<TableReport>& reports, const std::vector<std::string>& not_compared,
                   const std::optional<SchemaReport>& schema) {
  Json tables = Json::array();
  for (const TableReport& report : reports) tables.push_back(to_json(report));
  Json json = {{"tables", tables}, {"not_compared", not_compared}};
  if (schema) json["schema"] = to_json(*schema);
  print(json);
}

}  // namespace tandem::cli
