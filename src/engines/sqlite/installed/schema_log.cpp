#include "engines/sqlite/installed/schema_log.h"

#include <fmt/format.h>

#include <algorithm>

#include "engines/sqlite/catalog/definitions.h"

namespace tandem::sqlite {
namespace {

std::string place_of(const Definition& object) {
  return fmt::format("{} {}", name_of(object.kind),
                     ascii_lower(object.part.empty() ? object.name.name : object.part));
}

std::string_view body_of(const Definition& table) {
  const std::string_view sql = table.fact("sql");
  return sql.substr(std::min(sql.find('('), sql.size()));
}

// Whether `now` could be the table `was` after adding or renaming columns.
bool may_have_become(std::string_view was, std::string_view now) {
  return now.starts_with(was.substr(0, was.rfind(')'))) ||
         std::ranges::count(was, ',') == std::ranges::count(now, ',');
}

}  // namespace

void SchemaLog::create() {
  database_.execute(fmt::format(R"(
    CREATE TABLE {0}_definitions (id TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE {0}_sequences (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE {0}_notes (id INTEGER PRIMARY KEY, position INTEGER NOT NULL, operation INTEGER NOT NULL, body BLOB NOT NULL))",
                                log_));
}

// Pairs the stored definitions with the catalog's. A table keeps its triggers when it is renamed and loses
// them when it is rebuilt, so it is matched first by their number (the fact `logging`), and then by name.
std::vector<Alteration> SchemaLog::compare() {
  std::map<std::string, Definition> kept;
  std::map<std::string, std::string> ids;
  for (Statement all = database_.prepare(fmt::format("SELECT body FROM {}_definitions", log_)); all.step();) {
    ByteReader in(all.bytes(0), "a stored definition");
    const Definition object = Definition::decode(in);
    kept[object.id] = object;
    ids[place_of(object)] = object.id;
    if (object.has("logging")) ids[object.fact("logging")] = object.id;
  }
  std::map<std::string, std::string> numbers;
  for (Statement all = database_.prepare(fmt::format(
           "SELECT lower(tbl_name), name FROM main.sqlite_master WHERE name GLOB '{}_[0-9]*_update'", log_));
       all.step();) {
    numbers[all.text(0)] = all.text(1).substr(log_.size() + 1);
  }
  std::vector<Alteration> alterations;
  for (Definition& object : read_definitions(database_)) {
    const auto number = numbers.find(ascii_lower(object.name.name));
    if (object.kind == ObjectKind::table && number != numbers.end()) object.facts["logging"] = number->second;
    alterations.push_back({.after = std::move(object)});
  }
  for (const bool by_name : {false, true}) {
    for (Alteration& alteration : alterations) {
      const std::string& id =
          ids[by_name ? place_of(alteration.latest()) : alteration.latest().fact("logging")];
      if (alteration.before || !kept.contains(id)) continue;
      alteration.before = std::move(kept.extract(id).mapped());
    }
  }
  // A renamed table without triggers can be recognised only by its columns.
  for (Alteration& alteration : alterations) {
    const auto was_it = [&](const auto& entry) {
      return entry.second.kind == ObjectKind::table && !entry.second.has("logging") &&
             may_have_become(body_of(entry.second), body_of(alteration.latest()));
    };
    if (alteration.before || alteration.kind() != ObjectKind::table) continue;
    if (const auto found = std::ranges::find_if(kept, was_it); found != kept.end())
      alteration.before = std::move(kept.extract(found).mapped());
  }
  for (auto& [before, after] : alterations) {
    if (after) after->id = before ? before->id : fmt::format("{:016x}", random_number());
  }
  std::erase_if(alterations,
                [](const Alteration& alteration) { return alteration.before == alteration.after; });
  for (auto& [id, object] : kept) alterations.push_back({.before = std::move(object)});
  return alterations;
}

bool SchemaLog::has_news() {
  const int64_t version = database_.number("PRAGMA main.schema_version");
  if (version != checked_version_ && compare().empty()) checked_version_ = version;
  return version != checked_version_;
}

bool SchemaLog::notice(const Provenance& provenance) {
  SchemaChange change{.alterations = compare(), .own_provenance = provenance};
  for (const auto& [before, after] : change.alterations) {
    if (before) {
      database_.prepare(fmt::format("DELETE FROM {}_definitions WHERE id = ?1", log_))
          .bind(1, before->id)
          .run();
    }
    if (!after) continue;
    std::string body;
    after->encode(body);
    database_.prepare(fmt::format("INSERT INTO {}_definitions VALUES (?1, ?2)", log_))
        .bind(1, after->id)
        .bind_bytes(2, body)
        .run();
  }
  std::erase_if(change.alterations, [](const Alteration& alteration) {
    return alteration.before && alteration.after && !alteration.changes("sql") &&
           alteration.before->name == alteration.after->name;
  });
  if (!change.alterations.empty()) add(Note(change));
  // Counts the DDL statements behind the changes, each one step of schema_version. Dropping a table takes its
  // indexes and triggers along, and renaming one rewrites whatever names it, without further steps.
  const auto renames = [](const Alteration& alteration) {
    return alteration.earliest().name != alteration.latest().name;
  };
  const auto is_statement = [&](const Alteration& alteration) {
    return !alteration.before ||
           (alteration.kind() == ObjectKind::table &&
            (!alteration.after || renames(alteration) || std::ranges::none_of(change.alterations, renames)));
  };
  database_.execute(fmt::format("UPDATE {}_sequences SET value = value + {} WHERE name = ''", log_,
                                std::ranges::count_if(change.alterations, is_statement)));
  return !change.alterations.empty();
}

// The expected schema_version is stored in the sequences table, under an empty name.
std::optional<int64_t> SchemaLog::unexplained_changes() {
  Statement expected = database_.prepare(fmt::format("SELECT value FROM {}_sequences WHERE name = ''", log_));
  return expected.step() ? std::optional(database_.number("PRAGMA main.schema_version") - expected.number())
                         : std::nullopt;
}

void SchemaLog::explain_changes(const std::set<uint64_t>& rewritten) {
  database_.execute(fmt::format("REPLACE INTO {}_sequences VALUES ('', {})", log_,
                                database_.number("PRAGMA main.schema_version")));
  if (!rewritten.empty()) add(Note(SchemaChange{.rewritten = rewritten}));
}

std::vector<SequenceUpdate> SchemaLog::moved(const std::vector<Definition>& sequences) {
  std::vector<SequenceUpdate> updates;
  for (const Definition& sequence : sequences) {
    const std::string& table = sequence.name.name;
    if (!database_.has_table(table)) continue;
    const int64_t value = read_sequence(database_, table);
    const int64_t noted = database_.number(
        fmt::format("SELECT value FROM {}_sequences WHERE name = {}", log_, enquote(table, '\'')));
    if (value != noted) updates.push_back({sequence, {value, true}, value < noted});
  }
  return updates;
}

bool SchemaLog::note(const std::vector<SequenceUpdate>& updates) {
  for (const SequenceUpdate& update : updates) {
    database_.prepare(fmt::format("REPLACE INTO {}_sequences VALUES (?1, ?2)", log_))
        .bind(1, update.sequence.name.name)
        .bind(2, update.reached.value)
        .run();
    add(Note(update));
  }
  return !updates.empty();
}

void SchemaLog::add(const Note& note) {
  const Change change = note.change();
  database_
      .prepare(fmt::format("INSERT INTO {0}_notes SELECT NULL, max(position) + 1, ?1, ?2 FROM {0}", log_))
      .bind(1, static_cast<int64_t>(change.operation))
      .bind(2, change.after.front())
      .run();
}

bool SchemaLog::has_notes(int64_t after, int64_t through, std::optional<Operation> operation) {
  return database_.number(fmt::format(
             "SELECT 1 FROM {}_notes WHERE position > {} AND position <= {}{}", log_, after, through,
             operation ? fmt::format(" AND operation = {}", static_cast<int>(*operation)) : "")) != 0;
}

int64_t SchemaLog::read(int64_t after, const std::function<void(const Change&)>& take) {
  Statement notes = database_.prepare(fmt::format(
      "SELECT position, operation, body FROM {}_notes WHERE position > {} ORDER BY id", log_, after));
  while (notes.step()) {
    after = notes.number(0);
    take(Note(notes.number(1) == static_cast<int>(Operation::ddl) ? Operation::ddl : Operation::sequence,
              notes.text(2))
             .change());
  }
  return after;
}

void SchemaLog::prune_through(int64_t row) {
  database_.execute(fmt::format("DELETE FROM {}_notes WHERE position <= {}", log_, row));
}

}  // namespace tandem::sqlite
