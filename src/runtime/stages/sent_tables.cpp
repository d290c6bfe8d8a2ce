#include "runtime/stages/sent_tables.h"

#include "rules/sequence_filter.h"
#include "trail/trail_reader.h"

namespace tandem {

void SentTables::look_ahead(const Trail& trail, RuleSet& rules) {
  Tables& met = met_.emplace();
  TrailReader reader(trail, trail.oldest_segment().start.position);
  while (const TransactionHeader* transaction = reader.next_transaction()) {
    while (const Change* change = transaction->has_ddl ? reader.next_change() : nullptr) {
      if (change->operation != Operation::ddl) continue;
      for (const auto& [before, after] : SchemaChange::of(*change).alterations) {
        if (before) met.names.insert(before->table);
        if (!before || before->kind != ObjectKind::table || before->aliases.qualified.empty()) continue;
        rules.learn(before->table, before->aliases);
        if (!partitions_.contains(before->table)) learn_aliases(before->table, before->aliases);
        if (after && selection_.selects(before->aliases) && !selection_.selects(after->aliases)) {
          held_through_[before->table_id] = transaction->position;
        }
      }
    }
  }
}

void SentTables::restore(ByteReader& in) {
  for (size_t left = in.count(); left > 0; --left) {
    const uint64_t id = in.varint();
    held_through_[id] = Position::decode(in);
  }
  while (!in.at_end()) {
    TableName name = TableName::decode(in);
    partitions_[name] = TableAliases::decode(in);
  }
}

void SentTables::encode(std::string& out) const {
  put_varint(out, held_through_.size());
  for (const auto& [id, position] : held_through_) {
    put_varint(out, id);
    position.encode(out);
  }
  for (const auto& [name, aliases] : partitions_) {
    name.encode(out);
    aliases.encode(out);
  }
}

// The manifest can be ahead of the trail, so look_ahead() may not have seen all.
void SentTables::learn(const CapturedTable& table, bool is_first_manifest) {
  chosen_.clear();
  learn_aliases(table.schema.name, table.aliases);
  const auto held = held_through_.find(table.schema.id);
  if (held == held_through_.end() ? is_first_manifest && !selection_.selects(table.aliases)
                                  : held->second == not_logged_yet) {
    held_through_[table.schema.id] = table.as_of;
  }
  if (!met_) return;
  met_->ids.insert(table.schema.id);
  met_->names.insert(table.schema.name);
}

void SentTables::learn(const SchemaChange& change) {
  chosen_.clear();
  for (const Alteration& alteration : change.alterations) {
    if (alteration.kind() != ObjectKind::table) continue;
    learn_aliases(alteration.latest().table, alteration.latest().aliases);
    if (met_) met_->names.insert(alteration.latest().table);
  }
}

void SentTables::learn_aliases(const TableName& table, const TableAliases& aliases) {
  if (selection_.selects_everything() || aliases.qualified.empty()) return;
  if (aliases == plain_aliases(table)) {
    partitions_.erase(table);
  } else {
    partitions_[table] = aliases;
  }
}

bool SentTables::takes(const Change& change, Position position) {
  if (change.operation == Operation::message) return true;
  if (selection_.selects_everything() && (!met_ || change.is_note())) return true;
  return change.is_note() ? SequenceFilter({}, selection_).selects(SequenceUpdate::of(change).sequence)
                          : takes_rows_of(change.table(), position);
}

bool SentTables::takes_rows_of(const TableSchema& table, Position position) {
  const auto held = held_through_.find(table.id);
  if (held != held_through_.end() && position <= held->second) return false;
  const auto [known, is_new] = chosen_.try_emplace(&table);
  if (!is_new) return known->second;
  // An unknown table has been dropped. Withhold it: it may have been a partition of a table with rules.
  if (met_ && !met_->ids.contains(table.id) && !met_->names.contains(table.name)) return false;
  const auto partition = partitions_.find(table.name);
  return known->second = selection_.selects(partition == partitions_.end() ? plain_aliases(table.name)
                                                                           : partition->second);
}

}  // namespace tandem
