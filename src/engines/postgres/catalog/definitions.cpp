#include "engines/postgres/catalog/definitions.h"

#include <fmt/format.h>
#include <rapidjson/document.h>

#include "base/text.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/catalog/definition_sql.h"

#include <algorithm>
#include <functional>

namespace tandem::postgres {
namespace {

std::string take(std::map<std::string, std::string>& facts, const std::string& key) {
  const auto fact = facts.extract(key);
  return fact ? std::move(fact.mapped()) : std::string();
}

std::string read_quoted(std::string_view& text) {
  std::string word;
  while (text.starts_with('\'')) {
    const size_t end = text.find('\'', 1);
    if (end == std::string_view::npos) {
      ByteReader(text, "a definition in PostgreSQL's log").fail("a quote is not closed");
    }
    word += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (text.starts_with('\'')) word += '\'';
  }
  if (text.starts_with(' ')) text.remove_prefix(1);
  return word;
}

// Gives the same texts as jsonb_each_text(). RapidJSON is used because it accepts the bytes of an SQL_ASCII
// database, which need not be UTF-8.
std::map<std::string, std::string> facts_in_json(std::string_view json) {
  rapidjson::Document object;
  object.Parse<rapidjson::kParseNumbersAsStringsFlag>(json.data(), json.size());
  TANDEM_ASSERT(!object.HasParseError() && object.IsObject());
  std::map<std::string, std::string> facts;
  for (const auto& [key, value] : object.GetObject()) {
    if (value.IsNull()) continue;
    TANDEM_ASSERT(value.IsString() || value.IsBool());
    facts.emplace(key.GetString(),
                  value.IsString() ? value.GetString() : (value.GetBool() ? "true" : "false"));
  }
  return facts;
}

}  // namespace

std::string with_whole_bodies(std::string_view query) {
  return fmt::format(
      "SELECT id, object, owner, jsonb_strip_nulls(body || jsonb_build_object('id', id)) AS body FROM ({}) "
      "found(id, object, owner, body)",
      query);
}

std::string all_owners() {
  const auto oids_in = [](std::string_view catalog) { return fmt::format("SELECT oid FROM {}", catalog); };
  return fmt::format(
      R"(ARRAY(SELECT oid FROM pg_namespace UNION ALL SELECT umid FROM pg_user_mappings UNION ALL SELECT oid FROM (
    SELECT oid FROM pg_class WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND relpersistence <> 't'
    UNION ALL SELECT oid FROM pg_proc UNION ALL SELECT oid FROM pg_type WHERE typarray <> 0 OR NOT typisdefined UNION ALL {}) o WHERE oid >= 16384))",
      join(rare_catalogs, " UNION ALL ", oids_in));
}

std::string as_text(char letter, std::string_view body) {
  return fmt::format(
      R"((SELECT '{}' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text({})))",
      letter, body);
}

std::vector<NoteEntry> read_note_entries(std::string_view text) {
  std::vector<NoteEntry> entries;
  while (!text.empty()) {
    NoteEntry& entry = entries.emplace_back(NoteEntry{text.front()});
    text.remove_prefix(1);
    while (text.starts_with('\'')) {
      const std::string key = read_quoted(text);
      entry.facts[key] = read_quoted(text);
    }
  }
  return entries;
}

Definition NoteEntry::definition() && {
  std::map<std::string, std::string> rest = std::move(facts);
  const auto kind = parse_object_kind(take(rest, "kind"));
  if (!kind) ByteReader({}, "a definition in PostgreSQL's log").fail("its kind is unknown");
  Definition definition{.kind = *kind,
                        .id = take(rest, "id"),
                        .name = {take(rest, "schema"), take(rest, "name")},
                        .part = take(rest, "part"),
                        .table = {take(rest, "table_schema"), take(rest, "table")},
                        .table_id = parse_integer<uint64_t>(take(rest, "table_id")).value_or(0),
                        .has_logged_rows = !take(rest, "has_logged_rows").empty()};
  TableName name = definition.table;
  for (int depth = 2; !name.name.empty(); ++depth) {
    add_alias(definition.aliases, name);
    name = {take(rest, fmt::format("ancestor_schema.{}", depth)),
            take(rest, fmt::format("ancestor.{}", depth))};
  }
  rest.erase("acl");
  definition.facts = std::move(rest);
  return definition;
}

std::vector<Definition> read_definitions(Connection& connection, std::string_view owners) {
  const Result known =
      connection.execute(fmt::format("SELECT {}::oid[], EXISTS (SELECT FROM pg_class WHERE relname = "
                                     "'replica_identities' AND relnamespace = to_regnamespace('tandem') "
                                     "AND has_table_privilege(oid, 'SELECT'))",
                                     owners));
  if (known.text() == "{}") return {};
  std::vector<DefinitionQuery> queries = relation_queries(
      known.flag(0, 1) ? "tandem.replica_identities" : "(SELECT 0::oid AS relation, '' AS original)");
  std::ranges::move(object_queries(), std::back_inserter(queries));
  const auto run = [&](std::string_view barrier, const std::string& query) {
    return connection.query(
        fmt::format("SELECT found.* FROM (SELECT $1::oid[] {}) given(_owners), LATERAL ({}) found", barrier,
                    query),
        {known.text()});
  };
  // OFFSET 0 hides the array from the planner, which would take longer over its estimates than the query
  // runs.
  const Result applies =
      run("OFFSET 0", "SELECT " + join(queries, ", ", std::mem_fn(&DefinitionQuery::has_work)));
  std::vector<DefinitionQuery> merged;
  for (size_t at = 0; at < queries.size(); ++at) {
    if (!applies.flag(0, static_cast<int>(at))) continue;
    if (!merged.empty() && !queries[at].with.empty() && queries[at].with == merged.back().with) {
      merged.back().text += " UNION ALL " + queries[at].text;
    } else {
      merged.push_back(queries[at]);
    }
  }
  std::vector<Definition> definitions;
  for (const DefinitionQuery& query : merged) {
    const Result found = run(
        "", fmt::format("SELECT id, body FROM ({}) found(id, object, owner, body)", query.with + query.text));
    for (int row = 0; row < found.rows(); ++row) {
      definitions.push_back(NoteEntry{'>', facts_in_json(found.view(row, 1))}.definition());
      definitions.back().id = found.text(row, 0);
    }
  }
  return definitions;
}

}  // namespace tandem::postgres
