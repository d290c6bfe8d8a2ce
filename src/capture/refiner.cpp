#include "capture/refiner.h"

#include <algorithm>
#include <utility>

namespace tandem {

bool TransactionFilter::keeps(const Provenance& provenance) const {
  if (provenance.is_forwarded()) return forwarded && (copies || !provenance.is_copy);
  return provenance.tag.empty() || std::ranges::any_of(tags, [&](const std::string& tag) {
           return tag == "*" || tag == provenance.tag;
         });
}

void Refiner::set_shape(const TableSchema& shaped, const TableShape& shape) {
  const auto [known, is_new] = shapes_.try_emplace(shaped.id, shape);
  if (!is_new && known->second == shape) return;
  known->second = shape;
  tables_.clear();
  if (shape.is_versioned) joiner_.expect(std::make_shared<const TableSchema>(shaped));
}

void Refiner::forget_unused_schemas() {
  std::erase_if(tables_, [](const auto& entry) { return entry.first.use_count() == 1; });
}

const Refiner::Table& Refiner::table_for(const SharedSchema& logged) {
  if (const auto known = tables_.find(logged); known != tables_.end()) return known->second;
  Table& table = tables_[logged] = {.holds_versions = is_version_table(logged->name)};
  const auto found = shapes_.find(logged->id);
  if (found == shapes_.end() || found->second == TableShape()) return table;

  const TableShape& shape = found->second;
  table.shaped = std::make_shared<const TableSchema>(shape.apply_to(*logged));
  const TableSchema& shaped = *table.shaped;
  table.unlisted = shape.unlisted_in(shaped);
  if (shape.is_versioned && !shaped.key.empty()) {
    table.version_table = version_schema(shaped).name.name;
    joiner_.expect(table.shaped);
  }
  return table;
}

void Refiner::begin(const TransactionHeader& header) {
  header_ = header;
  is_wanted_ = filter_.keeps(header.provenance);
  has_begun_ = false;
  joiner_.forget();
}

// Schema changes pass even from an unwanted transaction: an apply must learn what became of its tables.
void Refiner::add_note(const Change& change) {
  if (change.operation == Operation::sequence) {
    if (filter_.sequences.selects(SequenceUpdate::of(change).sequence)) deliver(change);
    return;
  }
  SchemaChange schema = SchemaChange::of(change);
  if (filter_.guard) filter_.guard(schema, header_.position);
  schema.stays_local = !filter_.keeps(schema.own_provenance.value_or(header_.provenance));
  const auto is_left_out = [&](const Definition& object) {
    return object.has_logged_rows && !filter_.tables.selects(object.aliases);
  };
  std::erase_if(schema.alterations, [&](const Alteration& alteration) {
    return is_left_out(alteration.earliest()) && is_left_out(alteration.latest());
  });
  if (!schema.alterations.empty() || !schema.rewritten.empty()) deliver(Note(schema).change());
}

void Refiner::add(const Change& change) {
  if (change.is_note() && change.operation != Operation::message) return add_note(change);
  if (!is_wanted_) return;
  if (change.is_note()) return deliver(change);
  const Table& table = table_for(*change.schema);
  if (table.holds_versions) {
    if (!header_.provenance.is_copy) joiner_.learn(change);
    return;
  }
  if (!table.shaped) return deliver(change);

  Change shaped{change.operation, &table.shaped, change.before, change.after};
  if (!table.unlisted.empty() && !change.before.empty()) {
    before_.assign(change.before.begin(), change.before.end());
    for (const size_t column : table.unlisted) before_[column] = Value();
    shaped.before = before_;
  }
  if (table.version_table.empty()) return deliver(shaped);
  joiner_.join(shaped, table.version_table, deliver_);
}

void Refiner::deliver(const Change& change) {
  if (!std::exchange(has_begun_, true)) sink_->begin(header_);
  sink_->add(change);
}

void Refiner::commit() {
  joiner_.finish(deliver_);
  if (has_begun_) sink_->commit();
}

}  // namespace tandem
