#include "apply/router.h"

#include <algorithm>

namespace tandem {

Router::Router(Target& target, const std::vector<Destination>& destinations) : target_(target) {
  for (const Destination& destination : destinations) {
    outlets_.push_back({CopyFilter(destination.copy), destination.table, destination.expendable});
  }
}

std::optional<Change> Router::Outlet::pass(const TransactionHeader& transaction, const Change& change) {
  try {
    return filter.pass(transaction, change);
  } catch (const NeedsNewCopy&) {
    if (!expendable) throw;
    abandoned = true;
    return std::nullopt;
  }
}

Router::Route* Router::route_for(const TableSchema& schema) {
  const auto [entry, is_new] = routes_.try_emplace(&schema);
  Route& route = entry->second;
  // By id, so that changes made while a table had another name are not lost.
  for (auto outlet = outlets_.begin(); is_new && outlet != outlets_.end(); ++outlet) {
    const TableCopy& copy = outlet->filter.copy();
    if (copy.table_id != schema.id) continue;
    // After a rename, the table that is captured now must get them; the one left behind need not.
    const bool is_better = route.outlet == nullptr || (route.outlet->expendable && !outlet->expendable);
    if (is_better) route.outlet = &*outlet;
  }
  return route.outlet == nullptr || route.outlet->abandoned ? nullptr : &route;
}

Change Router::complete(Route& route, Change change) {
  const TableSchema& table = change.table();
  if (!route.writer) route.writer = target_.open_table(table, route.outlet->table, Use::apply);
  if (change.operation != Operation::update) return change;

  if (change.before.empty()) {
    before_.assign(table.columns.size(), Value());
    for (const size_t column : table.key) before_[column] = change.after[column];
    change.before = before_;
  }
  if (std::ranges::all_of(change.after, &Value::is_sent)) return change;
  const std::vector<size_t>& key = route.writer->layout().key;
  after_.assign(change.after.begin(), change.after.end());
  for (size_t column = 0; column < after_.size(); ++column) {
    const bool identifies = key.empty() || std::ranges::count(key, column) > 0;
    if (identifies && !after_[column].is_sent()) after_[column] = change.before[column];
  }
  change.after = after_;
  return change;
}

}  // namespace tandem
