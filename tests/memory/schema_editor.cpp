// Its statements are "create TABLE", "add TABLE COLUMN", "drop TABLE COLUMN" and "rename TABLE FROM TO".
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "memory/engine.h"

namespace tandem::memory {
namespace {

class MemorySchemaEditor : public NativeSchemaEditor {
 public:
  explicit MemorySchemaEditor(std::function<Tables&()> tables) : tables_(std::move(tables)) {}

  std::vector<DdlStep> plan(const std::vector<Alteration>& alterations, const DdlOptions& options) override {
    using Role = DdlStep::Role;
    std::vector<DdlStep> steps;
    for (size_t at = 0; at < alterations.size(); ++at) {
      const auto& [before, after] = alterations[at];
      const std::string& table = alterations[at].latest().table.name;
      if (alterations[at].kind() == ObjectKind::table) {
        steps.push_back({at, Role::create, "create " + table});
      } else if (before && after) {
        steps.push_back({at, Role::rename, fmt::format("rename {} {} {}", table, before->part, after->part)});
      } else if (after) {
        steps.push_back({at, Role::create, fmt::format("add {} {}", table, after->part)});
      } else if (!options.keeps_data) {
        steps.push_back({at, Role::drop, fmt::format("drop {} {}", table, before->part)});
      }
    }
    return steps;
  }

  Outcome run(const DdlStep& step) override { return execute(tables_(), step.statements); }
  bool create(const SchemaStep& step) override { return execute(tables_(), step.statement) == Outcome::done; }

  bool has_results_of(const std::vector<Alteration>& alterations) override {
    Tables trial = tables_();
    return std::ranges::none_of(plan(alterations, {}), [&](const DdlStep& step) {
      return execute(trial, step.statements) == Outcome::done;
    });
  }

  // A new column starts as NULL.
  bool holds_first_values(const Alteration& alteration) override {
    const Definition& column = alteration.latest();
    return alteration.before ||
           std::ranges::none_of(tables_().at(column.table.name).rows,
                                [&](const auto& row) { return row.second.contains(column.part); });
  }

 private:
  static Outcome execute(Tables& tables, const std::string& statement) {
    std::vector<std::string> words;
    for (const std::string_view word : split(statement, ' ')) words.emplace_back(word);
    const std::string& verb = words.at(0);
    if (verb == "create") return tables.try_emplace(words.at(1)).second ? Outcome::done : Outcome::existed;
    if (!tables.contains(words.at(1))) throw missing_table_error({"public", words[1]});
    Table& table = tables.at(words[1]);
    const auto has = [&](const std::string& column) { return std::ranges::count(table.columns, column) > 0; };
    if (verb != "add" && !has(words.at(2))) return Outcome::missing;
    if (verb != "drop" && has(words.back())) return Outcome::existed;
    if (verb == "add") table.columns.push_back(words.at(2));
    if (verb == "drop") table.drop_column(words.at(2));
    if (verb == "rename") table.rename_column(words.at(2), words.at(3));
    return Outcome::done;
  }

  std::function<Tables&()> tables_;
};

}  // namespace

std::unique_ptr<NativeSchemaEditor> make_schema_editor(std::function<Tables&()> tables) {
  return std::make_unique<MemorySchemaEditor>(std::move(tables));
}

}  // namespace tandem::memory
