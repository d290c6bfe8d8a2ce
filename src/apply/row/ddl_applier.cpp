#include "apply/row/ddl_applier.h"

#include <fmt/format.h>

#include "base/text.h"
#include "rules/definition_mapper.h"

namespace tandem {

namespace {

const std::string begun_kind = "begun";

bool commits_each_change(const Target& target) {
  return target.has<DdlExecutor>() && target.ddl().commits_each_change();
}

}  // namespace

uint64_t DdlApplier::begun_at() {
  if (!incoming_.header().has_ddl || settings_.ddl == nullptr || !commits_each_change(transaction_.target()))
    return 0;
  const std::string record = transaction_.target().records().read_record(begun_kind, "");
  const std::string position = incoming_.header().position.to_string() + " ";
  return record.starts_with(position) ? parse_integer<uint64_t>(record.substr(position.size())).value_or(0)
                                      : 0;
}

void DdlApplier::forget_begun() {
  if (!incoming_.is_retry() && begun_at() > 0)
    transaction_.target().records().write_record(begun_kind, "", "");
}

void DdlApplier::add_sequence_update(const Change& change) {
  auto& sequences = transaction_.sequences();
  if (!sequences) return;
  SequenceUpdate update = SequenceUpdate::of(change);
  if (!settings_.sequences->filter.selects(update.sequence)) return;
  auto mapped = DefinitionMapper(*settings_.rules, settings_.remap).map_sequence(update.sequence);
  if (!mapped) return;
  update.sequence = std::move(*mapped);
  // A sequence must not go back before the rows that it has numbered are gone, so that is never postponed.
  if (update.went_back) transaction_.begin();
  sequences->add(std::move(update));
}

DdlAction DdlApplier::action_for(const SchemaChange& change) const {
  const Provenance& provenance =
      change.own_provenance ? *change.own_provenance : incoming_.header().provenance;
  const bool is_echo = transaction_.origins().has_been_here(provenance);
  if (provenance.is_copy && (is_echo || !settings_.origins.takes_copies)) return DdlAction::pass;
  if (is_echo) return DdlAction::echo;
  return change.stays_local ? DdlAction::pass : DdlAction::make;
}

bool DdlApplier::prepare(ChangeStream& changes, bool is_skipped, const std::set<std::string>& held) {
  if (settings_.ddl == nullptr) return false;
  std::vector<SchemaChange> to_make;
  std::set<TableName> touched;
  const auto stop = [&](const Error& error) {
    return Conflict(report_of(changes.header(), nullptr, error), error.fix(), false);
  };
  changes.for_each([&](const Change& change) {
    if (change.operation != Operation::ddl) return;
    SchemaChange schema = SchemaChange::of(change);
    settings_.ddl->learn(schema);
    touched.merge(schema.tables());
    settings_.rules->withhold(schema, schema.own_provenance.value_or(incoming_.header().provenance));
    if (!is_skipped && action_for(schema) == DdlAction::make) to_make.push_back(std::move(schema));
  });
  for (const SchemaChange& change : to_make) {
    for (const Alteration& alteration : change.alterations) {
      const std::string table = alteration.earliest().table.to_string();
      const bool moves = alteration.kind() == ObjectKind::table &&
                         (!alteration.after || alteration.earliest().name != alteration.latest().name);
      const bool reshapes = moves || alteration.changes_column() ||
                            (alteration.kind() == ObjectKind::table && alteration.changes("sql"));
      if (!reshapes || !held.contains(table)) continue;
      throw stop(operator_error(fmt::format("it changes {}, which has changes in the error queue", table),
                                "retry or delete those first with `tandem errors`"));
    }
  }
  try {
    return settings_.ddl->prepare(to_make, touched, changes.header().position) && !is_skipped;
  } catch (const Error& error) {
    if (!error.is_lasting()) throw;
    throw stop(error);
  }
}

// Drops the pending constraint checks of earlier rows, since this change may drop their tables.
void DdlApplier::follow(const Change& change, bool makes_it, uint64_t number) {
  if (settings_.ddl == nullptr) return;
  SchemaChange schema = SchemaChange::of(change);
  DdlAction turn = action_for(schema);
  transaction_.begin();
  if (turn == DdlAction::make && !schema.own_provenance &&
      incoming_.was_applied(incoming_.own_note_name(change))) {
    turn = DdlAction::already_applied;
  }
  const SchemaChange withheld =
      turn == DdlAction::make
          ? settings_.rules->withhold(schema, schema.own_provenance.value_or(incoming_.header().provenance))
          : SchemaChange();
  if (turn == DdlAction::make && (!makes_it || !handlers_.handlers_allow(schema))) turn = DdlAction::pass;
  if (turn == DdlAction::make && !schema.own_provenance) incoming_.begin_writing();
  if (auto& sequences = transaction_.sequences()) sequences->write();
  if (commits_each_change(transaction_.target())) {
    const std::string name = fmt::format("{} {}", incoming_.header().position.to_string(), number);
    transaction_.target().records().write_record(begun_kind, "", name);
    transaction_.target().ddl().begin_change(name, transaction_.origins().current());
  }
  transaction_.checks().clear();
  transaction_.on_rollback([this] {
    handlers_.forget_tables();
    transaction_.router().reset(settings_.ddl->destinations());
  });
  transaction_.router().reset({});
  handlers_.forget_tables();
  settings_.ddl->follow(schema, incoming_.header(), turn);
  if (!withheld.alterations.empty()) settings_.ddl->follow(withheld, incoming_.header(), DdlAction::pass);
  transaction_.router().reset(settings_.ddl->destinations());
}

}  // namespace tandem
