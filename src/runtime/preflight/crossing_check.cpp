#include "runtime/preflight/crossing_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/table_selection.h"
#include "cross_engine/crossing.h"
#include "runtime/preflight/key_clashes.h"
#include "runtime/setup/engines.h"
#include "runtime/setup/stage_rules.h"

namespace tandem {
namespace {

// Keeps the first error of each kind, and counts the rest.
class UnfitValues {
 public:
  void add(size_t kind, const std::function<Error()>& describe) {
    auto& [count, first] = by_kind_[kind];
    if (count++ == 0) first = describe();
  }

  void report(Diagnostics& diagnostics) const {
    for (const auto& [kind, found] : by_kind_) {
      const auto& [count, first] = found;
      diagnostics.problem(
          first->what() +
              (count == 1 ? "" : fmt::format(", and likewise in {}", counted(count - 1, "more row"))),
          first->fix());
    }
  }

 private:
  std::map<size_t, std::pair<uint64_t, std::optional<Error>>> by_kind_;
};

void scan_table(Viewer& viewer, const SourceTable& table, RowTransform& transform, RowFitter* fitter,
                std::vector<KeyClashes>& keys, Diagnostics& diagnostics) {
  UnfitValues misfits;
  const OpenView view(viewer);
  viewer.read(table.schema, {}, [&](Row stored) {
    Row row;
    try {
      row = transform.pass(stored);
    } catch (const Error& error) {
      misfits.add(transform.schema().columns.size(), [&] {
        return Error(
            error.kind(),
            fmt::format("the rules cannot take a row of {}: {}", table.schema.name.to_string(), error.what()),
            error.fix());
      });
    }
    for (size_t column = 0; fitter != nullptr && column < row.size(); ++column) {
      if (!fitter->try_to_fit(column, row[column])) {
        misfits.add(column, [&] { return fitter->misfit(column, row.data()); });
      }
    }
    if (fitter != nullptr) fitter->clear();
    for (KeyClashes& key : keys) {
      if (!row.empty()) key.add(row);
    }
  });
  misfits.report(diagnostics);
  for (KeyClashes& key : keys) key.report(table.schema.name, diagnostics);
}

}  // namespace

void check_cascades(const Setup& setup, const TrailUse& stage, const std::vector<SourceTable>& all,
                    const std::vector<SourceTable>& tables, Diagnostics& diagnostics) {
  const RuleChain rules = rule_chain_of(setup, stage);
  const TableFilter filter = filter_for(stage.tables);
  const auto replicated = [&](uint64_t id) {
    const auto found =
        std::ranges::find(tables, id, [](const SourceTable& table) { return table.schema.id; });
    return found == tables.end() ||
                   !filter.selects(rules.capture.aliases_after(found->schema.name, found->aliases))
               ? nullptr
               : &*found;
  };
  // A cascade is replayed on the target and bypasses the rules, so they must not change or read its columns.
  const auto keeps = [&](const SourceTable& table, const std::vector<std::string>& columns,
                         bool needs_all_rows) {
    RowTransform transform(rules, table.schema, table.aliases);
    const TablePlan& first = transform.capture().plan();
    const TablePlan& second = transform.apply().plan();
    const auto has_all_rows = [](const TablePlan& plan) {
      return plan.include().empty() && plan.exclude().empty() && plan.handlers().empty();
    };
    const auto is_input = [&](const std::string& name) {
      for (size_t column = 0; column < transform.schema().columns.size(); ++column) {
        const ColumnMap& map = transform.apply().columns();
        if (!map.source_of(column) &&
            map.inputs_of(column).contains(table.schema.find_column(name).value_or(-1)))
          return true;
      }
      return first.subset_reads(name) || second.subset_reads(name);
    };
    return (!needs_all_rows || (has_all_rows(first) && has_all_rows(second))) && !first.is_mapped() &&
           (!second.is_mapped() || setup.config().find_apply(stage.name) != nullptr) &&
           std::ranges::all_of(columns, [&](const std::string& name) {
             const TablePlan::ColumnPlan fate = second.mapping_of(name);
             return fate.name && fate.setting == nullptr && (needs_all_rows || !is_input(name));
           });
  };
  for (const SourceTable& parent : all) {
    for (const Cascade& cascade : parent.schema.cascades) {
      const SourceTable* child = replicated(cascade.child->id);
      if (cascade.parent_id != parent.schema.id || child == nullptr) continue;
      if (replicated(parent.schema.id) != nullptr && keeps(parent, cascade.parent_columns, true) &&
          keeps(*child, cascade.child_columns, false)) {
        continue;
      }
      diagnostics.record(usage_error(
          fmt::format(
              "a foreign key to {} changes rows of {}, and the log shows that only by the parent's changes",
              parent.schema.name.to_string(), child->schema.name.to_string()),
          "replicate all the parent's changes, without a handler; map neither table in a capture or a send; "
          "and let "
          "no rule change the foreign key's columns, or read them in the child"));
    }
  }
}

void check_crossing(const ApplyEnds& ends, const std::vector<SourceTable>& tables, Diagnostics& diagnostics) {
  const auto crossing = crossing_for(ends.setup.source_of(ends.apply.trail), ends.apply.database.url());
  if (!crossing) return;
  std::set<TableName> names;
  std::map<std::string, std::vector<std::string>> left;
  for (const SourceTable& table : tables) {
    names.insert(table.schema.name);
    for (const std::string& column : table.schema.generated) {
      left["generated columns"].push_back(table.schema.name.to_string() + "." + column);
    }
    if (table.root) {
      left["partitioning (each partition becomes a table)"].push_back(table.schema.name.to_string());
    }
    if (table.has_foreign_key) left["foreign keys"].push_back(table.schema.name.to_string());
    for (const Column& column : table.schema.columns) {
      if (column.type == LogicalType::other) {
        left["types of the source's own (their values arrive as text)"].push_back(
            table.schema.name.to_string() + "." + column.name);
      }
    }
  }
  for (const Definition& object : ends.source.schema().define_tables(names)) {
    if (object.has_logged_rows && object.kind != ObjectKind::column && object.kind != ObjectKind::parent &&
        object.fact("type") != "f" && crossing->from.describe(object).empty()) {
      left[fmt::format("each {} that only the source's engine can have", name_of(object.kind))].push_back(
          object.name.to_string() + "." + object.part);
    }
  }
  diagnostics.left_out(
      "another engine gets tables, keys, plain indexes and constant defaults, but no views, routines, "
      "triggers, checks, collations or grants");
  for (const auto& [what, where] : left) {
    diagnostics.left_out(fmt::format("not carried over: {}: {}", what, name_some(where)));
  }
}

void check_data(const Setup& setup, const ApplyConfig& apply, Diagnostics& diagnostics) {
  const CaptureConfig& capture = setup.config().capture(apply.trail);
  const auto crossing = crossing_for(capture.database.url(), apply.database.url());
  const RuleChain rules = rule_chain_of(setup, apply);
  require_comparable(capture.database.url());
  const auto viewer = engine_for(capture.database.url()).open_viewer(capture.database.url(), {});
  const auto target = setup.open_target(apply, {});
  for (const SourceTable& table : select_tables(viewer->list_tables(), filter_for(capture.tables))) {
    RowTransform transform(rules, table.schema, table.aliases);
    if (!filter_for(apply.tables).selects(transform.logged_aliases())) continue;
    std::vector<KeyClashes> keys;
    for (const LooseKey& key : target->lookup().loose_keys(transform.placement().target)) {
      if (auto clashes = KeyClashes::of(key, transform.schema(), std::filesystem::temp_directory_path())) {
        keys.push_back(std::move(*clashes));
      }
    }
    if (!crossing && transform.keeps_rows() && keys.empty()) continue;
    std::optional<RowFitter> fitter;
    if (crossing) {
      fitter.emplace(
          *crossing, transform.schema(),
          crossing->schema_for(transform.schema(), target->tables().describe(transform.placement().target)));
    }
    scan_table(*viewer, table, transform, fitter ? &*fitter : nullptr, keys, diagnostics);
  }
}

}  // namespace tandem
