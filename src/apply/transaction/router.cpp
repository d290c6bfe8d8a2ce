#include "apply/transaction/router.h"

#include <algorithm>

namespace tandem {

Router::Router(Target& target, const std::vector<Destination>& destinations, const RuleSet& rules, Use use)
    : target_(target), rules_(rules), use_(use) {
  reset(destinations);
}

void Router::reset(const std::vector<Destination>& destinations) {
  for (const Outlet& outlet : outlets_) {
    if (outlet.abandoned) abandoned_.insert(outlet.destination.copy.table_id);
  }
  routes_.clear();
  outlets_.clear();
  for (const Destination& destination : destinations) {
    outlets_.push_back(
        {.destination = destination,
         .filter = CopyFilter(destination.copy),
         .abandoned = destination.expendable && abandoned_.contains(destination.copy.table_id)});
  }
}

std::optional<Change> Router::Outlet::pass(const TransactionHeader& transaction, const Change& change) {
  try {
    const auto news = filter.pass(transaction, change);
    if (!news || news->operation != Operation::truncate || !destination.is_mingled) return news;
    give_up("it was truncated, and its rows cannot be told from those of the tables that it is merged with");
    return std::nullopt;
  } catch (const NeedsNewCopy&) {
    if (!destination.expendable) throw;
    abandoned = true;
    return std::nullopt;
  }
}

void Router::Outlet::give_up(std::string_view why) {
  if (!destination.expendable) throw NeedsNewCopy(destination.copy.name, why);
  abandoned = true;
}

// By id, so that changes made while a table had another name are not lost.
Router::Outlet* Router::outlet_of(const TableSchema& schema) {
  Outlet* best = nullptr;
  for (Outlet& outlet : outlets_) {
    const TableCopy& copy = outlet.destination.copy;
    if (schema.name.name.empty() ||
        (copy.table_id == 0 ? copy.name != schema.name : copy.table_id != schema.id)) {
      continue;
    }
    // After a rename, the table that is captured now must get them; the one left behind need not.
    if (best == nullptr || (best->destination.expendable && !outlet.destination.expendable)) best = &outlet;
  }
  return best;
}

Router::Route* Router::route_for(const TableSchema& schema) {
  const auto [entry, is_new] = routes_.try_emplace(&schema);
  Route& route = entry->second;
  if (is_new) route.outlet = outlet_of(schema);
  return route.outlet == nullptr || route.outlet->abandoned ? nullptr : &route;
}

void Router::open(Route& route, const SharedSchema& logged) {
  const Destination& destination = route.outlet->destination;
  TableSchema table = *logged;
  if (!rules_.is_plain()) {
    // The rules are those of its record, whatever name it had when the change was made.
    table.name = destination.copy.name;
    route.rules = std::make_unique<BoundRules>(rules_, std::make_shared<const TableSchema>(table),
                                               destination.copy.aliases, BoundRules::Naming::keeps);
    if (destination.copy.staged) route.rules->keep_to_subset();
    table = *route.rules->schema();
    table.name = destination.copy.target();
    if (route.rules->is_idle()) route.rules.reset();
  }
  auto writer = target_.open_table(table, destination.table, use_);
  TableSchema as_found = table;
  as_found.key = writer->layout().key;
  route.policy = Policy::bind(destination.rules, as_found);
  if (destination.is_versioned && !table.key.empty()) {
    if (!std::ranges::is_permutation(as_found.key, table.key)) {
      throw operator_error(
          fmt::format("table {} has another key on the target, so its rows cannot have versions",
                      destination.table.to_string()),
          "give it the same primary key on every site");
    }
    as_found.name = destination.table;
    route.versions =
        target_.open_table(version_schema(as_found), target_.version_table(as_found), Use::apply);
  }
  route.writer = std::move(writer);
}

const TableSchema& Router::opened(Route& route, const SharedSchema& logged) {
  if (!route.writer) open(route, logged);
  return route.rules ? *route.rules->schema() : *logged;
}

Change Router::without_ignored(const Route& route, Change change) {
  if (route.policy.ignored.empty() || change.before.empty()) return change;
  compared_.assign(change.before.begin(), change.before.end());
  written_.assign(change.after.begin(), change.after.end());
  for (const size_t column : route.policy.ignored) {
    if (!written_.empty() && written_[column] == compared_[column]) written_[column] = Value();
    compared_[column] = Value();
  }
  return {change.operation, change.schema, compared_, written_};
}

std::optional<Change> Router::shape(Route& route, const TransactionHeader& transaction,
                                    const Change& change) {
  if (!route.writer) open(route, *change.schema);
  if (!route.rules) return complete(route, change);
  try {
    const std::optional<Change> passed = route.rules->pass(transaction, change);
    return passed ? std::optional(complete(route, *passed)) : std::nullopt;
  } catch (const MissingValue& missing) {
    if (change.table().before_image == BeforeImage::all) throw;
    route.outlet->give_up(missing.what());
    return std::nullopt;
  }
}

Change Router::complete(Route& route, Change change) {
  const TableSchema& table = change.table();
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
