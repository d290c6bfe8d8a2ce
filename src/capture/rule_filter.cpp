#include "capture/rule_filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "capture/table_selection.h"
#include "model/message.h"
#include "rules/hand_made.h"

namespace tandem {
namespace {

ptrdiff_t count_withheld(const TablePlan& plan, const TableSchema& table) {
  return std::ranges::count_if(table.columns, [&](const Column& column) {
    const TablePlan::ColumnPlan fate = plan.mapping_of(column.name);
    return !fate.name || fate.setting != nullptr;
  });
}

}  // namespace

void RuleFilter::map_table(CapturedTable& table) {
  const RuleSet& rules = settings_.rules;
  const BoundRules bound(rules, std::make_shared<const TableSchema>(table.schema), table.aliases,
                         BoundRules::Naming::renames);
  const TableAliases aliases = rules.aliases_after(table.schema.name, table.aliases);
  table.rules = bound.digest();
  if (*bound.schema() == table.schema && aliases == table.aliases) return;
  table.stored = {std::exchange(table.schema, *bound.schema()), std::exchange(table.aliases, aliases)};
}

void RuleFilter::map_tables(CapturedTables& following) {
  logs_ddl_in_order_ = following.logs_ddl_in_order;
  if (settings_.rules.is_plain()) return;
  bool has_learnt = false;
  for (const CapturedTable& table : following.tables) {
    has_learnt = settings_.rules.learn(table.schema.name, table.aliases) || has_learnt;
  }
  if (has_learnt) settings_.store_renames(settings_.rules.renames());
  misfits_.clear();
  std::set<TableName> names;
  for (CapturedTable& table : std::exchange(following.tables, {})) {
    try {
      map_table(table);
    } catch (const Error& error) {
      following.put_off.push_back(
          fmt::format("{}: {}", table.schema.name.to_string(), error.cause_and_fix()));
      misfits_.insert(table.schema.id);
      const CapturedTable* known = manifest_.find_stored(table.schema.id, table.schema.name);
      if (known == nullptr) continue;
      table = *known;
    }
    if (!names.insert(table.schema.name).second && !settings_.may_merge) {
      throw usage_error(fmt::format("the capture maps several tables to {}", table.schema.name.to_string()),
                        "merge them in an apply's map");
    }
    following.tables.push_back(std::move(table));
  }
}

void RuleFilter::forget_tables() {
  tables_.clear();
  hand_made_schemas_.clear();
}

// After a rename, a rule may name a column differently from this change, and so fail to mask it.
bool RuleFilter::is_in_doubt(const BoundRules& bound, const CapturedTable& captured) const {
  const TableSchema& now = captured.stored_schema();
  if (captured.rules.effect == 0 || are_named_alike(bound.input(), now)) return false;
  return !logs_ddl_in_order_ ||
         count_withheld(bound.plan(), bound.input()) <
             count_withheld(settings_.rules.plan_for(now.name, captured.stored_aliases()), now);
}

RuleFilter::Table& RuleFilter::table_for(const SharedSchema& logged) {
  if (const auto known = tables_.find(logged); known != tables_.end()) return known->second;
  const CapturedTable* captured = manifest_.find_stored(logged->id, {});
  TableAliases aliases = captured != nullptr ? captured->stored_aliases() : TableAliases();
  if (captured == nullptr || captured->stored_schema().name != logged->name) {
    aliases = plain_aliases(logged->name);
  }
  Table table{.may_lack_changes_through =
                  captured != nullptr ? captured->may_lack_changes_through : Position()};
  try {
    table.rules = std::make_unique<BoundRules>(settings_.rules, logged, aliases, BoundRules::Naming::renames);
    if (captured != nullptr && is_in_doubt(*table.rules, *captured)) table.rules.reset();
  } catch (const Error&) {
    if (misfits_.contains(logged->id)) throw;
  }
  return tables_[logged] = std::move(table);
}

void RuleFilter::begin(const TransactionHeader& header) {
  header_ = &header;
  has_begun_ = false;
}

void RuleFilter::add_row(const Change& change) {
  const Table& table = table_for(*change.schema);
  if (header_->position <= table.may_lack_changes_through) return;
  if (!table.rules) {
    doubted_.insert(change.table().id);
    return;
  }
  BoundRules& rules = *table.rules;
  if (rules.is_idle()) return deliver(change);
  try {
    const std::optional<Change> passed = rules.pass(*header_, change);
    if (passed) deliver(*passed);
    for (const std::string_view topic : rules.topics()) {
      const Change shown = passed ? *passed : rules.outline(*header_, change);
      const std::string json =
          tree_of(*header_, rules.origin_of(*header_), shown, shown.table().name).to_json();
      deliver(MessageNote({topic, Message::Format::json, json}).change());
    }
  } catch (const MissingValue&) {
    doubted_.insert(change.table().id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::rejected) throw;
    throw operator_error(
        fmt::format("the rules cannot take a change to {} at position {}: {}",
                    change.table().name.to_string(), header_->position.to_string(), error.what()),
        error.fix() + ", and start Tandem again");
  }
}

// A hand-enqueued change that is invalid stays a message, at which an apply stops or parks.
void RuleFilter::add_hand_made(std::string_view json) {
  std::optional<HandMadeChange> made;
  try {
    made.emplace(json, manifest_);
  } catch (const Error& error) {
    const std::string why = std::string_view(error.what()).size() > longest_topic_bytes
                                ? "it does not fit its table"
                                : error.what();
    return deliver(
        MessageNote({why, Message::Format::change, settings_.rules.has_maps() ? "" : json}).change());
  }
  Change change = made->change();
  change.schema = &hand_made_schemas_.try_emplace(change.table().name, *change.schema).first->second;
  add(change);
}

void RuleFilter::add_message(const Change& change) {
  const Message message = Message::of(change);
  if (message.format == Message::Format::change) return add_hand_made(message.payload);
  if (settings_.rules.is_plain()) return deliver(change);
  std::unique_ptr<BoundRules>& rules = tables_[MessageNote::schema()].rules;
  if (!rules) {
    rules = std::make_unique<BoundRules>(settings_.rules, MessageNote::schema(), TableAliases(),
                                         BoundRules::Naming::keeps);
  }
  if (rules->pass(*header_, change)) deliver(change);
}

void RuleFilter::deliver_mapped(SchemaChange change, const DefinitionMapper& mapper) {
  for (const Alteration& alteration : std::exchange(change.alterations, {})) {
    const CapturedTable* captured =
        manifest_.find_stored(alteration.earliest().table_id, alteration.earliest().table);
    if (captured != nullptr && mapper.rewrites_rows(alteration)) doubted_.insert(captured->schema.id);
    for (Alteration& mapped : mapper.map(alteration)) {
      // Clear the aliases of a table that is not captured, since an apply could not tell that from its new
      // name.
      for (const auto side : {&Alteration::before, &Alteration::after}) {
        const std::optional<Definition>& object = alteration.*side;
        if (settings_.rules.has_maps() && mapped.*side && object &&
            (object->aliases.qualified.empty() || !selection_.selects(object->aliases))) {
          (mapped.*side)->aliases = {};
        }
      }
      change.alterations.push_back(std::move(mapped));
    }
  }
  if (!change.alterations.empty() || !change.rewritten.empty()) deliver(Note(change).change());
}

void RuleFilter::add_schema_change(SchemaChange change) {
  has_seen_ddl_ = true;
  RuleSet& rules = settings_.rules;
  if (rules.learn(change)) {
    settings_.store_renames(rules.renames());
    forget_tables();
  }
  DefinitionMapper mapper(rules, settings_.remap);
  mapper.know_tables_of(change, [&](uint64_t id, const TableName& name) {
    const CapturedTable* table = manifest_.find_stored(id, name);
    return table == nullptr ? nullptr : &table->stored_schema();
  });
  const SchemaChange withheld = rules.withhold(change, change.own_provenance.value_or(header_->provenance));
  deliver_mapped(std::move(change), mapper);
  deliver_mapped(withheld, mapper);
}

void RuleFilter::add(const Change& change) {
  if (change.operation == Operation::message) return add_message(change);
  if (settings_.rules.is_plain()) return deliver(change);
  if (change.operation == Operation::ddl) return add_schema_change(SchemaChange::of(change));
  if (change.operation != Operation::sequence) return add_row(change);
  SequenceUpdate update = SequenceUpdate::of(change);
  if (auto mapped = DefinitionMapper(settings_.rules, settings_.remap).map_sequence(update.sequence)) {
    update.sequence = std::move(*mapped);
    deliver(Note(update).change());
  }
}

void RuleFilter::deliver(const Change& change) {
  if (!std::exchange(has_begun_, true)) sink_->begin(*header_);
  sink_->add(change);
}

void RuleFilter::commit() {
  if (has_begun_) sink_->commit();
}

}  // namespace tandem
