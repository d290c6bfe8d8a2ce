#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include <utility>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/terminal.h"
#include "model/schema_change.h"
#include "runtime/setup/setup.h"
#include "trail/trail_reader.h"

namespace tandem::cli {
namespace {

Trail find_trail(const Arguments& arguments) {
  const bool is_path = arguments.trail.find('/') != std::string::npos || arguments.trail == ".";
  std::vector<std::string> keys = arguments.key_files;
  keys.emplace_back();
  Trail trail(local_file_system(), arguments.trail, std::make_shared<TrailKeys>(local_file_system(), keys));
  if (!is_path) {
    const Setup setup = find_setup(arguments);
    trail = setup.trail(arguments.trail);
    if (!trail.exists()) setup.config().capture(arguments.trail);
  }
  const auto is_part = [](const std::string& name) { return name == "head" || name.ends_with(".segment"); };
  if (std::ranges::none_of(trail.files().list(trail.directory()), is_part)) {
    throw usage_error(fmt::format("there is no trail in {}", trail.directory()),
                      "a capture creates its trail when it first runs");
  }
  return trail;
}

// The changes of a trail that the command line's filters let through.
class Selection {
 public:
  Selection(const Trail& trail, const Arguments& arguments)
      : start_(trail.oldest_segment().start.position),
        reader_(trail, start_),
        manifest_(trail.read_manifest().value_or(Manifest())),
        tables_(arguments.tables, {}),
        operations_(arguments.operations) {
    if (arguments.to) last_ = parse_position(*arguments.to, "--to");
    const Position first = arguments.from ? parse_position(*arguments.from, "--from") : start_;
    if (first > start_) reader_.seek({first.ordinal - 1});
  }

  Position start() const { return start_; }
  Position end() const { return reader_.end_position(); }
  const TransactionHeader& transaction() const { return *transaction_; }

  const Change* next() {
    while (true) {
      const Change* change = transaction_ == nullptr ? nullptr : reader_.next_change();
      if (change != nullptr && is_wanted(*change)) return change;
      if (change == nullptr) transaction_ = reader_.next_transaction(last_);
      if (transaction_ == nullptr) return nullptr;
    }
  }

 private:
  bool is_wanted(const Change& change) {
    if (!operations_.empty() && std::ranges::count(operations_, name_of(change.operation)) == 0) return false;
    if (change.operation == Operation::message) return tables_.selects_everything();
    if (change.is_note()) {
      const std::set<TableName> names =
          change.operation == Operation::ddl
              ? SchemaChange::of(change).tables()
              : std::set{SequenceUpdate::of(change).sequence.name, SequenceUpdate::of(change).sequence.table};
      return tables_.selects_everything() || std::ranges::any_of(names, [&](const TableName& name) {
               return tables_.selects(manifest_.aliases_of(name));
             });
    }
    const auto [verdict, is_new] = verdicts_.try_emplace(&change.table());
    if (is_new) verdict->second = tables_.selects(manifest_.aliases_of(change.table().name));
    return verdict->second;
  }

  Position start_;
  TrailReader reader_;
  Manifest manifest_;
  TableFilter tables_;
  std::vector<std::string> operations_;
  std::optional<Position> last_;
  std::map<const TableSchema*, bool> verdicts_;
  const TransactionHeader* transaction_ = nullptr;
};

struct Tally {
  uint64_t transactions = 0;
  uint64_t changes = 0;
  uint64_t schema_changes = 0;
  uint64_t sequence_updates = 0;
  uint64_t messages = 0;
  std::map<TableName, std::array<uint64_t, 4>> by_table;

  void count(Selection& selection) {
    Position last;
    while (const Change* change = selection.next()) {
      if (selection.transaction().position != last) ++transactions;
      last = selection.transaction().position;
      ++changes;
      if (change->is_note()) {
        uint64_t& others = change->operation == Operation::message ? messages : sequence_updates;
        ++(change->operation == Operation::ddl ? schema_changes : others);
        continue;
      }
      ++by_table[change->table().name].at(static_cast<size_t>(change->operation));
    }
  }
};

}  // namespace

Exit trail_dump(const Arguments& arguments) {
  Selection selection(find_trail(arguments), arguments);
  Position last;
  for (uint64_t left = arguments.limit.value_or(std::numeric_limits<uint64_t>::max()); left > 0; --left) {
    const Change* change = selection.next();
    if (change == nullptr) break;
    const TransactionHeader& transaction = selection.transaction();
    if (arguments.json) {
      Json json;
      add_transaction(json, transaction);
      add_change(json, *change);
      print(json, -1);
      continue;
    }
    if (std::exchange(last, transaction.position) != transaction.position) {
      fmt::print("{}\n", transaction.describe());
    }
    fmt::print("  {}\n", change->describe());
  }
  return Exit::done;
}

Exit trail_stats(const Arguments& arguments) {
  const Trail trail = find_trail(arguments);
  Selection selection(trail, arguments);
  Tally tally;
  tally.count(selection);
  const size_t segments = trail.segment_numbers().size();

  Json json = {{"segments", segments},
               {"bytes", trail.size_bytes()},
               {"start", selection.start().to_string()},
               {"end", selection.end().to_string()},
               {"transactions", tally.transactions},
               {"changes", tally.changes},
               {"schema_changes", tally.schema_changes},
               {"sequence_marks", tally.sequence_updates},
               {"messages", tally.messages},
               {"tables", Json::array()},
               {"consumers", Json::array()}};
  std::vector<std::vector<std::string>> rows = {{"TABLE", "INSERTS", "UPDATES", "DELETES", "TRUNCATES"}};
  for (const auto& [table, counts] : tally.by_table) {
    json["tables"].push_back({{"table", table.to_string()},
                              {"inserts", counts[0]},
                              {"updates", counts[1]},
                              {"deletes", counts[2]},
                              {"truncates", counts[3]}});
    rows.push_back({table.to_string()});
    for (const uint64_t count : counts) rows.back().push_back(std::to_string(count));
  }
  std::string consumers;
  for (const auto& [name, position] : trail.cursors()) {
    json["consumers"].push_back({{"name", name}, {"position", position.to_string()}});
    consumers += fmt::format("{} has released it up to {}\n", name, position.to_string());
  }
  if (arguments.json) {
    print(json, 2);
    return Exit::done;
  }
  fmt::print("{} in {}, from position {} to {}\n{}{} in {}\n", format_size(trail.size_bytes()),
             counted(segments, "segment"), selection.start().to_string(), selection.end().to_string(),
             consumers, counted(tally.changes, "change"), counted(tally.transactions, "transaction"));
  if (tally.changes > 0) print_table(rows);
  return Exit::done;
}

Exit trail_verify(const Arguments& arguments) {
  const Trail trail = find_trail(arguments);
  Tally tally;
  std::optional<Error> damage;
  try {
    Selection selection(trail, arguments);
    tally.count(selection);
    trail.cursors();
  } catch (const Error& error) {
    damage = error;
  }
  if (arguments.json) {
    Json json = {{"intact", !damage}, {"transactions", tally.transactions}, {"changes", tally.changes}};
    if (damage) json["error"] = damage->what();
    print(json, 2);
  } else if (damage) {
    fmt::print("{}\n", damage->cause_and_fix());
  } else {
    fmt::print("The trail is intact: {} in {}.\n", counted(tally.changes, "change"),
               counted(tally.transactions, "transaction"));
  }
  return damage ? Exit::unhealthy : Exit::done;
}

}  // namespace tandem::cli
