#include "schema/table_swaps.h"

#include <algorithm>

namespace tandem {
namespace {

const TableCopy* record_with_id(const StoredCopies& copies, uint64_t table_id) {
  for (const auto* stored : {&copies.direct, &copies.staged}) {
    const auto found =
        std::ranges::find(*stored, table_id, [](const auto& record) { return record.second.table_id; });
    if (found != stored->end()) return &found->second;
  }
  return nullptr;
}

bool changes_name(const Alteration& alteration) {
  return alteration.kind() == ObjectKind::table &&
         (alteration.action() != "alter" || alteration.before->table != alteration.after->table);
}

}  // namespace

TableSwaps::TableSwaps(const SchemaChange& net, const std::set<uint64_t>& whole, const StoredCopies& copies,
                       const SourceScope& intake) {
  for (const Alteration& alteration : net.alterations) {
    if (!changes_name(alteration) || !alteration.after || !alteration.after->has_logged_rows) continue;
    const Definition& table = *alteration.after;
    const auto old = copies.direct.find(table.table);
    // Where tables have no ids, a new table of the same name counts as the same table.
    if (old == copies.direct.end() || table.table_id == 0 || old->second.table_id == table.table_id ||
        !selects_all(intake.filters, table.aliases)) {
      continue;
    }
    const TableCopy* own = record_with_id(copies, table.table_id);
    const bool arrives_whole = !alteration.before && whole.contains(table.table_id) && !intake.has_rules;
    if (own != nullptr ? own->staged || !own->loaded : !arrives_whole)
      names_[table.table] = {old->second.table_id, table.table_id};
  }
}

// A rename describes all the table's parts again, so dropping each `before` gives a complete creation.
SchemaChange TableSwaps::admit(SchemaChange change, const StoredCopies& copies) const {
  for (const TableName& name : taken_by(change.alterations)) {
    const uint64_t id = names_.at(name).new_id;
    if (record_with_id(copies, id) != nullptr) continue;
    for (Alteration& alteration : change.alterations) {
      if (alteration.after && alteration.after->table_id == id) alteration.before.reset();
    }
  }
  return change;
}

std::vector<TableName> TableSwaps::vacated_by(const std::vector<Alteration>& alterations) const {
  std::vector<TableName> names;
  for (const Alteration& alteration : alterations) {
    const auto swap = names_.find(alteration.earliest().table);
    if (swap != names_.end() && changes_name(alteration) && alteration.before &&
        alteration.before->table_id == swap->second.old_id) {
      names.push_back(swap->first);
    }
  }
  return names;
}

std::vector<TableName> TableSwaps::taken_by(const std::vector<Alteration>& alterations) const {
  std::vector<TableName> names;
  for (const Alteration& alteration : alterations) {
    const auto swap = names_.find(alteration.latest().table);
    if (swap != names_.end() && changes_name(alteration) && alteration.after &&
        alteration.after->table_id == swap->second.new_id) {
      names.push_back(swap->first);
    }
  }
  return names;
}

}  // namespace tandem
