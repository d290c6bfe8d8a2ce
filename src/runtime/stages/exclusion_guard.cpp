#include "runtime/stages/exclusion_guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/setup/stage_rules.h"

namespace tandem {
namespace {

class ExclusionGuard {
 public:
  ExclusionGuard(const Setup& setup, const CaptureConfig& capture) : rules_(rules_of(setup, capture)) {
    add_stage(capture.name, capture.tables, false);
    for (const TrailUse& reader : setup.config().readers_of(capture.name))
      add_stage(reader.name, reader.tables, true);
  }

  void operator()(const SchemaChange& change, Position position) {
    const bool is_new_transaction = std::exchange(position_, position) != position;
    for (Stage& stage : stages_) {
      if (is_new_transaction) stage.vacated.clear();
      for (const auto& [before, after] : change.alterations) {
        const bool is_gone =
            before && before->kind == ObjectKind::table && (!after || after->name != before->name);
        if (is_gone && stage.filter.selects(aliases_in(stage, *before))) stage.vacated.insert(before->name);
      }
      for (const auto& [before, after] : change.alterations) {
        if (before && after && after->kind == ObjectKind::table) require_no_escape(stage, *before, *after);
      }
    }
  }

 private:
  struct Stage {
    std::string name;
    TableFilter filter;
    std::vector<TablePattern> included;
    TableFilter unexcluded;
    bool sees_maps = false;
    // Replicated names that this transaction has freed. An excluded table may take one, as in an online
    // schema change.
    std::set<TableName> vacated;
  };

  void add_stage(const std::string& name, const TableRules& tables, bool sees_maps) {
    if (tables.exclude.empty()) return;
    stages_.push_back({name,
                       filter_for(tables),
                       {tables.include.begin(), tables.include.end()},
                       {{}, tables.exclude},
                       sees_maps});
  }

  TableAliases aliases_in(const Stage& stage, const Definition& table) const {
    return stage.sees_maps ? rules_.aliases_after(table.name, table.aliases) : table.aliases;
  }

  void require_no_escape(const Stage& stage, const Definition& before, const Definition& after) const {
    if (before.aliases == after.aliases || stage.vacated.contains(after.name)) return;
    const TableAliases was = aliases_in(stage, before);
    const TableAliases now = aliases_in(stage, after);
    const auto asks_for_it = [&](const TablePattern& pattern) {
      return pattern.matches(now) && !pattern.matches(was);
    };
    if (stage.unexcluded.selects(was) || !stage.filter.selects(now) ||
        std::ranges::any_of(stage.included, asks_for_it))
      return;
    throw operator_error(
        fmt::format("{} excludes {}, which {}", stage.name, before.name.to_string(),
                    before.name == after.name ? "is no longer a partition"
                                              : "has been renamed to " + after.name.to_string()),
        fmt::format("to keep it out, add {{ table = \"{0}\" }} to that stage's exclude; to replicate it, add "
                    "that to its "
                    "tables, as in "
                    "tables = [\"*\", \"{0}\"]",
                    after.name.to_string()));
  }

  RuleSet rules_;
  Position position_;
  std::vector<Stage> stages_;
};

}  // namespace

std::function<void(const SchemaChange&, Position)> exclusion_guard(const Setup& setup,
                                                                   const CaptureConfig& capture) {
  return ExclusionGuard(setup, capture);
}

}  // namespace tandem
