// The part of Delivery that takes schema changes and sequence marks.

#include <fmt/format.h>

#include "apply/row/delivery.h"
#include "base/text.h"
#include "rules/definition_mapper.h"

namespace tandem {

namespace {

const std::string begun_kind = "begun";

}  // namespace

uint64_t Delivery::begun_at() {
  if (!transaction_->has_ddl || settings_.ddl == nullptr || !target_.schema().commits_each_change()) return 0;
  const std::string record = target_.read_record(begun_kind, "");
  const std::string position = transaction_->position.to_string() + " ";
  return record.starts_with(position) ? parse_integer<uint64_t>(record.substr(position.size())).value_or(0)
                                      : 0;
}

void Delivery::forget_begun() {
  if (!is_retry_ && begun_at() > 0) target_.write_record(begun_kind, "", "");
}

void Delivery::add_sequence_update(const Change& change) {
  if (!sequences_) return;
  SequenceUpdate update = SequenceUpdate::of(change);
  if (!settings_.sequences->filter.selects(update.sequence)) return;
  auto mapped = DefinitionMapper(*settings_.rules, settings_.remap).map_sequence(update.sequence);
  if (!mapped) return;
  update.sequence = std::move(*mapped);
  sequences_->add(std::move(update));
  begin();
}

DdlTurn Delivery::turn_for(const SchemaChange& change) const {
  const Provenance& provenance = change.own_provenance ? *change.own_provenance : transaction_->provenance;
  const bool is_echo = origins_.has_been_here(provenance);
  if (provenance.is_copy && (is_echo || !settings_.origins.takes_copies)) return DdlTurn::pass;
  if (is_echo) return DdlTurn::echo;
  return change.stays_local ? DdlTurn::pass : DdlTurn::make;
}

bool Delivery::prepare_ddl(ChangeStream& changes, bool is_skipped, const std::set<std::string>& held) {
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
    settings_.rules->withhold(schema, schema.own_provenance.value_or(transaction_->provenance));
    if (!is_skipped && turn_for(schema) == DdlTurn::make) to_make.push_back(std::move(schema));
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

// The rows before it are checked no further, since their tables may be about to go.
void Delivery::follow_ddl(const Change& change, bool makes_it, uint64_t number) {
  if (settings_.ddl == nullptr) return;
  SchemaChange schema = SchemaChange::of(change);
  DdlTurn turn = turn_for(schema);
  begin();
  if (turn == DdlTurn::make && !schema.own_provenance && origins_.has_applied(own_note_name(change), begin_)) {
    turn = DdlTurn::had;
  }
  const SchemaChange withheld =
      turn == DdlTurn::make
          ? settings_.rules->withhold(schema, schema.own_provenance.value_or(transaction_->provenance))
          : SchemaChange();
  if (turn == DdlTurn::make && (!makes_it || !handlers_allow(schema))) turn = DdlTurn::pass;
  if (turn == DdlTurn::make && !schema.own_provenance) has_written_ = true;
  if (sequences_) sequences_->write();
  if (target_.schema().commits_each_change()) {
    const std::string name = fmt::format("{} {}", transaction_->position.to_string(), number);
    target_.write_record(begun_kind, "", name);
    target_.schema().begin_change(name, origins_.current());
  }
  checks_.clear();
  has_followed_ddl_ = true;
  router_.reset({});
  if (handlers_) handlers_->forget_tables();
  settings_.ddl->follow(schema, *transaction_, turn);
  if (!withheld.alterations.empty()) settings_.ddl->follow(withheld, *transaction_, DdlTurn::pass);
  router_.reset(settings_.ddl->destinations());
}

}  // namespace tandem
