#include "rules/definition_mapper.h"

#include <algorithm>

#include "rules/column_map.h"

namespace tandem {
namespace {

// For a moment at which the types of a table's columns are not known.
TableSchema untyped_schema(const TableName& table, const std::vector<std::string>& columns) {
  TableSchema schema{.name = table};
  for (const std::string& column : columns) schema.columns.push_back({column, LogicalType::dynamic});
  return schema;
}

// The declared type of a `set` expression. Empty if it depends on the types of the input columns.
std::string type_of(const TablePlan& plan, const TableName& table, const Setting& setting) {
  std::vector<std::string> inputs;
  setting.value.contains([&](const Syntax& part) {
    if (part.kind == Syntax::Kind::column && std::ranges::count(inputs, part.text) == 0) {
      inputs.push_back(part.text);
    }
    return false;
  });
  const TableSchema schema = untyped_schema(table, inputs);
  const SqlType type = Expression(setting.value, setting.place, environment_of(plan, schema),
                                  Expression::Role::value, SqlType::plain(LogicalType::dynamic))
                           .type();
  return type.is_dynamic() ? "" : type.column({}, plan.rules().site.typing).native_type;
}

Additions additions_of(const TablePlan& plan, const TableSchema& table, bool is_merged) {
  const ColumnMap map(plan, table);
  const auto is_kept = [&](const Column& column) { return plan.mapping_of(column.name).name.has_value(); };
  const std::vector<Column>& columns = map.schema().columns;
  Additions additions{{columns.begin() + std::ranges::count_if(table.columns, is_kept), columns.end()}};
  if ((!map.has_new_key() && !is_merged) || map.schema().key_is_substitute) return additions;
  for (const size_t column : map.schema().key) additions.key.push_back(columns[column].name);
  return additions;
}

// Whether a new or renamed column takes a name that a `where` reads, which then tests another column.
bool takes_name_of_condition(const Alteration& alteration, const RuleSet& rules) {
  const Definition& now = alteration.latest();
  const TablePlan plan = rules.plan_for(now.table, now.aliases);
  if (now.kind == ObjectKind::column) {
    return (!alteration.before || alteration.before->part != now.part) && plan.subset_reads(now.part);
  }
  return now.kind == ObjectKind::table &&
         std::ranges::any_of(now.facts_under("column."), [&](const auto& column) {
           return alteration.changes("column." + column.first) && plan.subset_reads(column.second);
         });
}

// Whether the alteration is safe for a merged table. The other sources may still need what this source drops,
// and may violate a constraint that it adds.
bool suits_merged_table(const Alteration& alteration) {
  const bool stays = alteration.earliest().table == alteration.latest().table;
  switch (alteration.kind()) {
    case ObjectKind::column: return alteration.after && stays;
    case ObjectKind::not_null: return !alteration.after;
    case ObjectKind::table:
      return alteration.action() == "alter" && stays && alteration.changes("sql") && !alteration.is_rebuild();
    default: return false;
  }
}

}  // namespace

void DefinitionMapper::know_tables_of(const SchemaChange& change, const FindSchema& find) {
  for (const Alteration& alteration :
       rules_.has_maps() ? std::span(change.alterations) : std::span<const Alteration>()) {
    const Definition& now = alteration.latest();
    const TableSchema* found = find(now.table_id, now.table);
    if (found == nullptr) found = find(now.table_id, alteration.earliest().table);
    if (found == nullptr) continue;
    for (const Definition* object : {&alteration.earliest(), &now}) {
      TableSchema table = *found;
      table.name = object->table;
      know(table, object->aliases);
    }
  }
}

void DefinitionMapper::know(const TableSchema& table, const TableAliases& aliases) {
  try {
    const ColumnMap fitting(rules_.plan_for(table.name, aliases), table);
    schemas_[table.name] = table;
  } catch (const Error&) {
    schemas_.erase(table.name);
  }
}

TableMapping DefinitionMapper::mapping_of(const TableName& table, const TableAliases& aliases) const {
  const auto plan = std::make_shared<const TablePlan>(rules_.plan_for(table, aliases));
  TableMapping mapping{plan->target(), rules_.aliases_after(table, aliases), plan->is_mapped()};
  // Maps a made-up partition, to see whether partitions get the same new name as their parent.
  const TableName partition{table.schema, table.name + "\n"};
  TableAliases of_partition = aliases;
  of_partition.qualified.insert(of_partition.qualified.begin(), partition.to_string());
  mapping.is_flattened = rules_.name_of(partition, of_partition) == mapping.name;
  mapping.is_merged = merged_.contains(mapping.name) || !plan->first(&MapRule::merge_by).empty() ||
                      mapping.aliases.qualified.size() - plain_aliases(mapping.name).qualified.size() <
                          aliases.qualified.size() -
                              std::min(aliases.qualified.size(), plain_aliases(table).qualified.size());

  const auto known = schemas_.find(table);
  const auto bound = known == schemas_.end() || !plan->is_mapped()
                         ? nullptr
                         : std::make_shared<const TableSchema>(ColumnMap(*plan, known->second).schema());
  // A map for "*" matches every table, but changes only some.
  if (bound) mapping.is_mapped = *bound != known->second || mapping.name != table;
  mapping.is_mapped = mapping.is_mapped || mapping.is_merged;
  mapping.column = [plan, bound, table](const std::string& name) {
    const TablePlan::ColumnPlan own = plan->mapping_of(name);
    ColumnMapping column{own.name, own.setting != nullptr};
    if (const auto place = bound && own.name ? bound->find_column(*own.name) : std::nullopt) {
      if (own.setting != nullptr || own.type != nullptr) column.type = bound->columns[*place].native_type;
    } else if (own.type != nullptr) {
      column.type = own.type->column({}, plan->rules().site.typing).native_type;
    } else if (own.setting != nullptr) {
      column.type = type_of(*plan, table, *own.setting);
    }
    return column;
  };
  mapping.additions = [plan, table, schema = bound ? std::optional(known->second) : std::nullopt,
                       is_merged = mapping.is_merged](const std::vector<std::string>& columns) {
    if (schema) return additions_of(*plan, *schema, is_merged);
    return columns.empty() || !plan->is_mapped()
               ? Additions()
               : additions_of(*plan, untyped_schema(table, columns), is_merged);
  };
  return mapping;
}

std::vector<Definition> DefinitionMapper::map(const Definition& object) const {
  if (!rules_.has_maps()) return {object};
  if (remap_ == nullptr)
    throw usage_error("this kind of database cannot have its definitions mapped", "remove the maps");
  return remap_(object, std::bind_front(&DefinitionMapper::mapping_of, this));
}

std::vector<Alteration> DefinitionMapper::map(const Alteration& alteration) const {
  if (!rules_.has_maps()) return {alteration};
  std::vector<Alteration> mapped;
  for (const auto side : {&Alteration::before, &Alteration::after}) {
    for (Definition& object : alteration.*side ? map(*(alteration.*side)) : std::vector<Definition>()) {
      const auto same =
          std::ranges::find(mapped, object.id, [](const Alteration& other) { return other.latest().id; });
      (same == mapped.end() ? mapped.emplace_back() : *same).*side = std::move(object);
    }
  }
  const auto is_merged = [&](const Definition& object) {
    return object.belongs_to_table() && mapping_of(object.table, object.aliases).is_merged;
  };
  const bool is_in_merged_table = is_merged(alteration.earliest()) || is_merged(alteration.latest());
  std::erase_if(mapped, [&](const Alteration& one) {
    return one.before == one.after || (is_in_merged_table && !suits_merged_table(one));
  });
  return mapped;
}

std::optional<Definition> DefinitionMapper::map_sequence(const Definition& sequence) const {
  std::vector<Definition> mapped = map(sequence);
  return mapped.empty() ? std::nullopt : std::optional(std::move(mapped.front()));
}

bool DefinitionMapper::rewrites_rows(const Alteration& alteration) const {
  if (rules_.is_plain() || !alteration.after || !alteration.latest().belongs_to_table()) return false;
  if (takes_name_of_condition(alteration, rules_)) return true;
  const auto columns_of = [&](const std::optional<Definition>& object) {
    std::map<std::string, TablePlan::ColumnPlan> fates;
    if (!object) return fates;
    const TablePlan plan = rules_.plan_for(object->table, object->aliases);
    if (object->kind == ObjectKind::column) fates[""] = plan.mapping_of(object->part);
    if (object->kind != ObjectKind::table) return fates;
    for (const auto& [number, name] : object->facts_under("column.")) fates[number] = plan.mapping_of(name);
    return fates;
  };
  const auto before = columns_of(alteration.before);
  return std::ranges::any_of(columns_of(alteration.after), [&](const auto& column) {
    const TablePlan::ColumnPlan& now = column.second;
    const auto was = before.find(column.first);
    if (was == before.end()) return now.name && (now.setting != nullptr || now.type != nullptr);
    return now.name && (!was->second.name || was->second.setting != now.setting);
  });
}

}  // namespace tandem
