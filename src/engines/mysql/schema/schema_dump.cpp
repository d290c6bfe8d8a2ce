#include "engines/mysql/schema/schema_dump.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "engines/mysql/catalog/catalog.h"
#include "engines/mysql/catalog/definitions.h"

namespace tandem::mysql {
namespace {

// A routine whose text the user may not read has no fact `sql`.
std::optional<Definition> read_program(Connection& connection, const Tables& tables, const std::string& what,
                                       const std::string& name) {
  const std::string show = fmt::format("SHOW CREATE {} {}", what, enquote(name, '`'));
  Result found = connection.query(show);
  const std::string mode = what == "VIEW" ? std::string(lenient_mode) : found.at(0).at(1);
  const bool is_ansi = mode.find("ANSI_QUOTES") != std::string::npos;
  // MySQL quotes a trigger's names by the session's mode, and leaves its body as it was written.
  if (what == "TRIGGER" && !is_ansi) {
    found = connection.query("SET sql_mode = ''; " + show);
    connection.pin_settings();
  }
  const std::string& text = found.at(0).at(what == "VIEW" ? 1 : 2);
  if (text.empty()) return program_named(what, name);
  auto program =
      program_in(text, is_ansi ? SqlFlavour::mysql_ansi : SqlFlavour::mysql, connection.database(), tables);
  if (program) program->facts["mode"] = mode;
  return program;
}

// Defers the indexes that loading does not need, for speed. Full-text and spatial ones get a statement each.
// Returns the clauses for the foreign keys, which must wait for their parents' indexes.
std::string add_steps_for(const Table& table, bool is_required, std::vector<SchemaStep>& steps) {
  std::string foreign_keys;
  using Kind = Table::Part::Kind;
  const Table::Column* numbered = table.numbered_column();
  Table bare = table;
  bare.parts.clear();
  std::vector<std::string> later(1);
  for (const Table::Part& part : table.parts) {
    const bool has_counter =
        numbered != nullptr && part.is_index() && std::ranges::count(part.columns, numbered->name) > 0;
    if (&part == table.key_index() || part.kind == Kind::primary_key || part.kind == Kind::check ||
        has_counter) {
      bare.parts.push_back(part);
    } else {
      std::string& clauses =
          part.kind <= Kind::index ? later.front() : (part.is_index() ? later.emplace_back() : foreign_keys);
      clauses += (clauses.empty() ? "ADD " : ", ADD ") + part.text;
    }
  }
  const uint64_t owner = steps.size();
  steps.push_back({.number = owner,
                   .description = "table " + table.name,
                   .statement = bare.statement(),
                   .required = is_required});
  for (const std::string& clauses : later) {
    if (clauses.empty()) continue;
    steps.push_back({steps.size(), SchemaStep::Phase::finish, "an index of " + table.name,
                     fmt::format("ALTER TABLE {} {}", identifier(table.name), clauses), owner, is_required,
                     &clauses == later.data()});
  }
  return foreign_keys;
}

// A view comes after those that it reads.
void sort_views(std::vector<Definition>& views) {
  for (auto next = views.begin(); next != views.end(); ++next) {
    const auto is_ready = [&](const Definition& view) {
      return std::none_of(next, views.end(), [&](const Definition& other) {
        return &other != &view && view.fact("sql").find(identifier(other.name.name)) != std::string::npos;
      });
    };
    if (const auto ready = std::find_if(next, views.end(), is_ready); ready != views.end()) {
      std::iter_swap(next, ready);
    }
  }
}

}  // namespace

std::vector<Definition> read_programs(Connection& connection, const Tables& tables) {
  const auto read = [&](const std::string& query) {
    std::vector<Definition> found;
    for (const auto& row : connection.query(query)) {
      if (auto program = is_own(row[1]) ? std::nullopt : read_program(connection, tables, row[0], row[1]))
        found.push_back(std::move(*program));
    }
    return found;
  };
  std::vector<Definition> programs = read(
      "SELECT routine_type, routine_name FROM information_schema.routines "
      "WHERE routine_schema = DATABASE() AND routine_type IN ('PROCEDURE', 'FUNCTION')");
  std::vector<Definition> views =
      read("SELECT 'VIEW', table_name FROM information_schema.views WHERE table_schema = DATABASE()");
  sort_views(views);
  std::ranges::move(views, std::back_inserter(programs));
  std::ranges::move(read("SELECT 'TRIGGER', trigger_name FROM information_schema.triggers WHERE "
                         "event_object_schema = DATABASE() ORDER BY action_order"),
                    std::back_inserter(programs));
  return programs;
}

// MySQL 8 refuses NO_AUTO_CREATE_USER, which is among MariaDB's default modes.
std::string statements_to_create(const Definition& program) {
  if (!program.has("sql"))
    return "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Tandem may not read its text on the source'";
  std::vector<std::string_view> modes = split(program.fact("mode"), ',');
  std::erase(modes, "NO_AUTO_CREATE_USER");
  return fmt::format("SET sql_mode = {};\n{}", literal(join(modes, ",", std::identity())),
                     program.fact("sql"));
}

std::vector<SchemaStep> describe_schema(Connection& connection, const std::set<std::string>& tables,
                                        SchemaScope scope, const std::set<TableName>& apart) {
  const Tables all = read_tables(connection);
  std::vector<SchemaStep> steps;
  std::map<std::string, uint64_t> creations;
  std::map<std::string, std::string> foreign_keys;
  for (const auto& [name, table] : all) {
    const bool is_chosen = tables.contains(name);
    if (is_own(name) || apart.contains(table_named(name)) || (!is_chosen && scope != SchemaScope::database)) {
      continue;
    }
    creations[name] = steps.size();
    foreign_keys[name] = add_steps_for(table, is_chosen, steps);
  }
  for (const auto& [name, clauses] : foreign_keys) {
    if (clauses.empty()) continue;
    steps.push_back({steps.size(), SchemaStep::Phase::finish, "the foreign keys of " + name,
                     fmt::format("ALTER TABLE {} {}", identifier(name), clauses), creations[name]});
  }
  for (const Definition& program : read_programs(connection, all)) {
    const bool is_trigger = program.kind == ObjectKind::trigger;
    if (is_trigger ? !creations.contains(program.table.name) : scope == SchemaScope::tables) continue;
    steps.push_back({steps.size(), SchemaStep::Phase::finish, program.describe(),
                     statements_to_create(program),
                     is_trigger ? std::optional(creations[program.table.name]) : std::nullopt});
  }
  return steps;
}

}  // namespace tandem::mysql
