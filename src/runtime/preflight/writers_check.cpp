#include "runtime/preflight/writers_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "apply/transaction/policy.h"
#include "base/text.h"
#include "runtime/preflight/grouped_diagnostics.h"
#include "runtime/setup/conflict_rules.h"

namespace tandem {

void check_logging(const CaptureConfig& capture, const CapturedSite& site, Diagnostics& diagnostics) {
  for (const LoggingRule& rule : capture.logging) {
    for (const std::string& name : rule.columns) {
      const auto has_it = [&](const SourceTable& table) {
        return table.schema.find_column(name).has_value();
      };
      if (site.tables.empty() || std::ranges::any_of(site.tables, has_it)) continue;
      diagnostics.record(
          usage_error(fmt::format("before_image names \"{}\", but no table has such a column", name),
                      R"(list columns, or write "all" without brackets)"));
    }
  }
  GroupedDiagnostics remarks;
  std::vector<std::string> versioned;
  for (const SourceTable& table : site.tables) {
    if (table.is_versioned) versioned.push_back(table.schema.name.to_string());
    if (table.schema.before_image == BeforeImage::all) continue;
    remarks.note(
        table,
        fmt::format("the conflicts update_differs and delete_differs cannot be seen in {{}}{}: a row that "
                    "was changed on the target is overwritten or deleted unnoticed",
                    table.schema.before_image == BeforeImage::key ? ", whose before-images hold only the key"
                                                                  : " outside the listed columns"),
        "if anything else writes the target, set before_image = \"all\"");
  }
  remarks.report(diagnostics);
  if (!versioned.empty()) {
    diagnostics.will_install("triggers and tables that keep a version of each row of " +
                             name_some(versioned));
  }
}

void check_conflict_rules(const Config& config, const ApplyConfig& apply, const CapturedSite& site,
                          Diagnostics& diagnostics) {
  const ConflictRules all_rules(config, apply);
  GroupedDiagnostics remarks;
  std::vector<std::string> versioned;
  for (const SourceTable& table : site.tables) {
    const std::vector<ConflictRule> rules = all_rules.of(table.aliases);
    if (rules.empty()) continue;
    const Policy policy = Policy::bind(rules, table.schema);
    if (table.schema.key.empty()) {
      remarks.note(
          table, "without a key, only overwrite and discard of a missing row apply to {}",
          fmt::format("add a primary key, or name a substitute: [[capture.{}.logging]] with table and key",
                      apply.trail));
      continue;
    }
    if (all_rules.need_versions(table.aliases)) versioned.push_back(table.schema.name.to_string());
    const bool compares = std::ranges::any_of(rules, [](const ConflictRule& rule) {
      return rule.method > Method::discard || !rule.columns.empty();
    });
    const bool has_enough =
        table.schema.before_image == BeforeImage::all ||
        (table.schema.before_image == BeforeImage::listed && !all_rules.need_versions(table.aliases));
    if ((compares || !policy.additive.empty()) && !has_enough) {
      remarks.refuse(table, "the conflict rules for {} need the old values of its rows",
                     full_images_advice(apply));
    }
    const auto is_unlisted = [&](size_t column) {
      const std::string& name = table.schema.columns[column].name;
      return std::ranges::any_of(rules, [&](const ConflictRule& rule) {
        return rule.column == name ||
               std::ranges::count(rule.additive, name) + std::ranges::count(rule.columns, name) > 0;
      });
    };
    if (std::ranges::any_of(table.unlisted, is_unlisted)) {
      remarks.refuse(table,
                     "the columns that the rules for {} compare, group or add up need their old values",
                     "list them in before_image");
    }
    for (const size_t column : policy.additive) {
      if (table.schema.columns[column].type != LogicalType::real) continue;
      remarks.note(table, "additive floating-point columns of {} round differently on each site",
                   "use integers or numeric");
    }
  }
  remarks.report(diagnostics);
  if (!versioned.empty()) {
    diagnostics.will_install("triggers and tables that keep a version of each row of " +
                             name_some(versioned));
  }
}

}  // namespace tandem
