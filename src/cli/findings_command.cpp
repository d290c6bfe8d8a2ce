#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "runtime/setup.h"
#include "views/findings_view.h"

namespace tandem::cli {
namespace {

std::vector<FoundTable> gather(const Setup& setup, const Arguments& arguments) {
  const Config& config = setup.config();
  if (config.validations.empty()) {
    throw usage_error("this setup has no validation",
                      "add [validate.NAME] to its config, or use `tandem compare`");
  }
  if (!arguments.stage.empty()) config.validation(arguments.stage);
  const TableFilter filter(arguments.tables, {});
  std::vector<FoundTable> tables;
  for (const ValidateConfig& validation : config.validations) {
    if (!arguments.stage.empty() && arguments.stage != validation.name) continue;
    for (FoundTable& table :
         found_tables(validation.name, setup.read_validation(validation.name), arguments.all)) {
      if (filter.selects(plain_aliases(table.name))) tables.push_back(std::move(table));
    }
  }
  return tables;
}

void print_table_findings(const Setup& setup, const FoundTable& table) {
  const TableFindings& findings = table.findings;
  fmt::print("{}: {}\n", table.stage, table.name.to_string());
  if (!findings.problem.empty()) fmt::print("  cannot be checked: {}\n", findings.problem);
  for (const KeptRow& row : table.rows) {
    fmt::print("  {:<9}  {}  since {}\n", name_of(row.finding.verdict),
               row.finding.describe(findings.identifying), format_time(row.found.time_us));
  }
  if (findings.has_more) fmt::print("  ... and more than are kept\n");
  if (!findings.repair_problem.empty()) fmt::print("  It {}\n", findings.repair_problem);
  if (findings.count(true) == 0) return;
  fmt::print("  To repair: tandem compare --stage {} --tables {} --repair{}\n", table.stage,
             shell_word(TablePattern::only(table.name.to_string())), setup.command_suffix());
}

}  // namespace

Exit findings(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const std::vector<FoundTable> tables = gather(setup, arguments);
  if (arguments.json) {
    print(to_json(tables));
  } else {
    for (const FoundTable& table : tables) print_table_findings(setup, table);
    if (tables.empty()) {
      fmt::print("No findings. `tandem status{}` shows how much has been checked.\n", setup.command_suffix());
    }
  }
  return tables.empty() ? Exit::done : Exit::unhealthy;
}

}  // namespace tandem::cli
