#include "runtime/stages/source_offer.h"

#include <algorithm>

#include "capture/table_selection.h"
#include "runtime/plan/missing_schema.h"
#include "runtime/setup/conflict_rules.h"
#include "runtime/setup/stage_rules.h"

namespace tandem {

Source& SourceOffer::source() {
  if (!source_) source_ = setup_.open_source(capture_, send_.name, stop_);
  return *source_;
}

std::map<TableName, TableName> SourceOffer::stored_names() const {
  const RuleSet rules = rules_of(setup_, send_);
  const TableFilter selection = filter_for(send_.tables);
  std::map<TableName, TableName> names;
  for (const CapturedTable& table : setup_.trail(send_.trail).read_manifest().value_or(Manifest()).tables) {
    if (selection.selects(table.aliases))
      names[rules.name_of(table.schema.name, table.aliases)] = table.stored_schema().name;
  }
  return names;
}

std::vector<SourceTable> SourceOffer::list_tables() {
  const RuleChain rules = rule_chain_of(setup_, send_);
  const LoggingPlan plan = logging_plan(setup_, capture_);
  const TableFilter of_capture = filter_for(capture_.tables);
  const TableFilter of_send = filter_for(send_.tables);
  std::vector<SourceTable> offered;
  for (SourceTable& table : source().catalog().list_tables()) {
    if (!of_capture.selects(table.aliases)) continue;
    if (table.left_out_because.empty() && !capture_.receive) plan.shape(table);
    const SourceTable logged = mapped_if_fit(rules.capture, std::move(table), BoundRules::Naming::renames);
    if (of_send.selects(logged.aliases))
      offered.push_back(mapped_if_fit(rules.apply, logged, BoundRules::Naming::renames));
  }
  return offered;
}

std::vector<KeySequence> SourceOffer::list_key_sequences() {
  std::set<TableName> tables;
  for (const auto& [sent, stored] : stored_names()) tables.insert(stored);
  std::vector<KeySequence> sequences = source().sequences().list_key_sequences();
  std::erase_if(sequences, [&](const KeySequence& sequence) { return !tables.contains(sequence.table); });
  return sequences;
}

std::vector<Definition> SourceOffer::list_sequences() {
  sequences_ = sequences_for(setup_, send_, source());
  std::vector<Definition> offered;
  for (const auto& [stored, sent] : sequences_) {
    offered.push_back(sent);
    if (stored.name != sent.name) offered.back().facts[mapped_upstream_fact];
  }
  return offered;
}

std::optional<SequenceValue> SourceOffer::read_sequence(const TableName& name) {
  if (sequences_.empty()) list_sequences();
  for (const auto& [stored, sent] : sequences_) {
    if (sent.name == name) return source().sequences().read_sequence(stored);
  }
  return std::nullopt;
}

void SourceOffer::note_sequences() {
  source().sequences().note_sequences(sequences_of(capture_).select(source().sequences().list_sequences()));
}

std::vector<std::string> SourceOffer::unlogged_data(const std::set<uint64_t>& table_ids) {
  std::set<uint64_t> left_out;
  for (const SourceTable& table : list_tables()) {
    if (table_ids.contains(table.schema.id) && !table.left_out_because.empty())
      left_out.insert(table.schema.id);
  }
  std::vector<SourceTable> tables = source().catalog().list_tables();
  std::erase_if(tables, [&](const SourceTable& table) { return !left_out.contains(table.schema.id); });
  return source().catalog().unlogged_data(tables);
}

std::vector<Definition> SourceOffer::define_tables(const std::set<TableName>& tables) {
  std::set<TableName> wanted;
  for (const auto& [sent, stored] : stored_names()) {
    if (tables.contains(sent)) wanted.insert(stored);
  }
  const std::vector<Definition> objects = source().schema().define_tables(wanted);
  DefinitionChain chain(setup_, send_);
  chain.know_partitioned(objects);
  std::vector<Definition> offered;
  for (const Definition& object : objects) {
    const std::vector<Definition> results = chain.map(object);
    for (const Definition& result : results) {
      offered.push_back(result);
      if (results != std::vector{object}) offered.back().facts[mapped_upstream_fact];
    }
  }
  return offered;
}

std::vector<SchemaStep> SourceOffer::describe_schema(const std::vector<TableName>& tables, SchemaScope scope,
                                                     const std::set<TableName>& apart) {
  const std::map<TableName, TableName> stored = stored_names();
  std::vector<TableName> names;
  std::set<TableName> stored_tables;
  for (const TableName& name : tables) {
    if (stored.contains(name)) names.push_back(*stored_tables.insert(stored.at(name)).first);
  }
  for (const CarriedSequence& sequence : sequences_for(setup_, send_, source())) {
    const TableName& name = sequence.stored.name;
    if (name == sequence.on_target.name && !stored_tables.contains(name) &&
        std::ranges::count(tables, name) > 0)
      names.push_back(name);
  }
  DefinitionChain chain(setup_, send_);
  std::set<TableName> left_apart =
      chain.has_maps() ? find_mapped(chain, source().schema().define_tables(stored_tables)).tables
                       : std::set<TableName>();
  for (const TableName& name : apart) left_apart.insert(stored.contains(name) ? stored.at(name) : name);
  const bool is_whole = !chain.has_maps() && filter_for(capture_.tables).selects_everything() &&
                        filter_for(send_.tables).selects_everything();
  return source().schema().describe_schema(
      names, std::clamp(scope, is_whole ? SchemaScope::database : SchemaScope::schemas, SchemaScope::tables),
      left_apart);
}

std::unique_ptr<RowTransform> SourceOffer::open_transform(const TableSchema& asked, Position snapshot,
                                                          Position read) const {
  const auto unreadable = [&] {
    return TableUnreadable(asked.name.to_string() + " is changing on the source");
  };
  const Trail trail = setup_.trail(send_.trail);
  // Read the head first: rules loaded afterwards know every rename up to it.
  const Position head = trail.head().position;
  const RuleChain rules = rule_chain_of(setup_, send_);
  const Manifest manifest = trail.read_manifest().value_or(Manifest());
  const CapturedTable* table = manifest.find(asked.id, {});
  if (table == nullptr || !filter_for(send_.tables).selects(table->aliases)) throw unreadable();
  if ((!rules.capture.is_plain() && table->as_of > head) || (!rules.apply.is_plain() && table->as_of > read))
    throw unreadable();
  auto transform = std::make_unique<RowTransform>(rules, table->stored_schema(), table->stored_aliases(),
                                                  TransactionHeader{snapshot, system_clock().wall_time_us()});
  const bool is_as_captured =
      capture_.receive || transform->placement().of_capture.gives_same_rows_as(table->rules);
  if (!is_as_captured || transform->schema().columns != asked.columns) throw unreadable();
  return transform;
}

}  // namespace tandem
