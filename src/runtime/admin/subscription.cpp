#include "runtime/admin/subscription.h"

#include <fmt/format.h>

#include "runtime/setup/stage_rules.h"

namespace tandem {
namespace {

Position before(Position position) { return {position.ordinal - 1, position.notation}; }

Position start_for(ChangeId id) {
  return id.number == ChangeId::after_all ? id.position : before(id.position);
}

}  // namespace

void require_fit_interest(const Setup& setup, const std::string& trail, const Interest& interest) {
  const SubscriberConfig config = Subscribers(setup).config_of({.trail = trail, .interest = interest});
  const RuleSet rules = rules_of(setup, trail, config.rules);
  const BoundRules of_messages(rules, MessageNote::schema(), {}, BoundRules::Naming::keeps);
  const TableFilter filter = filter_for(config.tables);
  std::vector<TableAliases> aliases;
  for (const CapturedTable& table : setup.trail(trail).read_manifest().value_or(Manifest()).tables) {
    aliases.push_back(table.aliases);
    if (!filter.selects(table.aliases)) continue;
    const BoundRules bound(rules, std::make_shared<const TableSchema>(table.schema), table.aliases,
                           BoundRules::Naming::keeps);
    if (table.schema.before_image == BeforeImage::key && !bound.needs_old().empty()) {
      throw usage_error(fmt::format("the condition needs old values of {} that the log does not carry",
                                    table.schema.name.to_string()),
                        "put the subscriber in the config, or set before_image = \"all\" there");
    }
  }
  filter.require_matches(aliases);
}

Subscription::Subscription(const Setup& setup, const Subscriber& subscriber)
    : subscribers_(setup),
      subscriber_(subscriber),
      config_(subscribers_.config_of(subscriber)),
      trail_(setup.trail(subscriber.trail)),
      follower_(rules_of(setup, subscriber.trail, config_.rules, Renames::decode(subscriber.renames)),
                filter_for(config_.tables),
                [trail = trail_](const TableName& table, Position position) {
                  return trail.read_manifest().value_or(Manifest()).aliases_at(table, position);
                }),
      reader_(trail_, start_for(subscriber.acknowledged)),
      read_(subscriber.acknowledged),
      settled_(subscriber.acknowledged) {}

std::optional<Tree> Subscription::event_for(const Change& change) {
  if (change.operation == Operation::ddl) follower_.learn(SchemaChange::of(change));
  if (change.operation == Operation::ddl || change.operation == Operation::sequence ||
      change.is_bare_tombstone) {
    return std::nullopt;
  }
  try {
    BoundRules* rules = follower_.rules_for(change, transaction_->position);
    const std::optional<Change> passed = rules == nullptr ? std::nullopt : rules->pass(*transaction_, change);
    if (!passed) return std::nullopt;
    Tree event = tree_of(*transaction_, rules->origin_of(*transaction_), *passed, passed->table().name);
    event.children.insert(event.children.begin(),
                          Tree{.kind = Tree::Kind::text, .text = read_.to_string(), .name = "id"});
    return event;
  } catch (const Error& error) {
    throw operator_error(
        fmt::format("the rules of {} cannot take {}: {}", subscriber_.name, read_.to_string(), error.what()),
        fmt::format("correct them, or pass over it with --ack {}", read_.to_string()));
  }
}

std::optional<Tree> Subscription::next() {
  for (bool has_refreshed = false;;) {
    const Change* change = transaction_ == nullptr ? nullptr : reader_.next_change();
    if (change != nullptr) {
      ++read_.number;
      std::optional<Tree> event = read_ > subscriber_.acknowledged ? event_for(*change) : std::nullopt;
      has_unacknowledged_ = has_unacknowledged_ || event.has_value();
      if (event) return event;
      continue;
    }
    transaction_ = reader_.next_transaction();
    read_ = {reader_.position()};
    if (!has_unacknowledged_) settled_ = std::max(settled_, read_);
    if (transaction_ != nullptr) read_ = {transaction_->position, 0};
    if (transaction_ != nullptr) continue;
    if (std::exchange(has_refreshed, true)) return std::nullopt;
    reader_.refresh();
  }
}

void Subscription::store(ChangeId id) {
  if (id <= subscriber_.acknowledged) return;
  subscriber_.acknowledged = id;
  subscriber_.renames = follower_.rules().renames().encode();
  subscribers_.store(subscriber_);
}

void Subscription::acknowledge(ChangeId id) {
  if (id <= subscriber_.acknowledged) return;
  // Read up to `id`, both to validate it and to learn of renames among the skipped changes.
  TrailReader reader(trail_, start_for(subscriber_.acknowledged));
  while (const TransactionHeader* transaction = reader.next_transaction(id.position)) {
    const bool is_last = transaction->position == id.position;
    for (uint64_t number = 1;
         const Change* change = is_last || transaction->has_ddl ? reader.next_change() : nullptr; ++number) {
      if (change->operation == Operation::ddl) follower_.learn(SchemaChange::of(*change));
      if (is_last && number == id.number) return store(id);
    }
  }
  throw usage_error(fmt::format("the trail has nothing with the id {}", id.to_string()),
                    "give the id that `tandem dequeue` printed");
}

void Subscription::acknowledge_all() {
  has_unacknowledged_ = false;
  store(read_);
}

void Subscription::release() { store(settled_); }

}  // namespace tandem
