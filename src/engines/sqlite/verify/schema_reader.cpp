#include "engines/sqlite/verify/schema_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/sql_tokens.h"
#include "connector/schema_editor.h"
#include "engines/sqlite/catalog/definitions.h"
#include "engines/sqlite/catalog/index_text.h"

namespace tandem::sqlite {
namespace {

using Kind = ObjectKind;

// For comparing SQL without regard to case or quotes: SQLite stores it as typed, but quotes a renamed name.
std::vector<std::string> words_of(const std::string& sql) {
  std::vector<std::string> words;
  for (const SqlToken& token : tokenize_sql(sql, SqlFlavour::sqlite)) {
    words.push_back(token.text.front() == '\'' ? std::string(token.text) : ascii_lower(token.unquoted()));
  }
  return words;
}

void add_table_attributes(const Definition& table, std::map<std::string, std::string>& attributes) {
  const std::string& sql = table.fact("sql");
  const auto columns = table.facts_under("column.");
  for (const auto& [number, name] : columns)
    attributes["column " + ascii_lower(name)] = trim(table.fact("text." + number));
  attributes["order of columns"] =
      join(columns, ", ", [](const auto& column) { return identifier(ascii_lower(column.second)); });
  const std::vector<std::string> items = read_list_items(sql);
  if (items.size() > columns.size())
    attributes["constraints"] = join(std::span(items).subspan(columns.size()), ", ", trim);
  if (const std::string_view options = trim(std::string_view(sql).substr(sql.rfind(')') + 1));
      !options.empty())
    attributes["options"] = options;
}

class SqliteSchemaReader : public SchemaReader {
 public:
  SqliteSchemaReader(const DatabaseUrl& url, const std::stop_token& stop)
      : database_(path_of(url), Database::Mode::existing, stop) {}

  std::string dialect() const override { return "SQLite"; }

  // Counters need no check: SQLite numbers a new row above all others, whatever its counter says.
  std::vector<Definition> read(bool /*checks_counters*/) override {
    const Transaction snapshot(database_, Transaction::Kind::read);
    std::vector<Definition> objects = read_definitions(database_);
    for (Definition& object : objects) object.id = object.describe();
    objects.push_back({.kind = Kind::object,
                       .id = "locale",
                       .name = {"", "locale"},
                       .facts = {{"class", "DATABASE"}, {"encoding", database_.text("PRAGMA encoding")}}});
    return objects;
  }

  std::string unlogged_changes() override { return database_.text("PRAGMA schema_version"); }

  SchemaObject object_for(Definition definition, int /*oldest_version*/) const override {
    SchemaObject object{.name = ascii_lower(definition.describe())};
    if (definition.kind == Kind::table && definition.has_logged_rows) {
      add_table_attributes(definition, object.attributes);
    } else {
      const char* fact = definition.has("sql") ? "sql" : "encoding";
      object.attributes[fact] = definition.fact(fact);
    }
    const bool is_unique =
        definition.kind == Kind::index && words_of(definition.fact("sql")).at(1) == "unique";
    if (is_unique || definition.kind == Kind::trigger) object.if_extra = Severity::fault;
    object.definition = std::move(definition);
    return object;
  }

  std::optional<Severity> judge(const SchemaObject& /*wanted*/,
                                const SchemaDifference::Attribute& attribute) const override {
    const std::vector<std::string> words = words_of(attribute.on_target);
    if (words == words_of(attribute.on_source)) return std::nullopt;
    if (attribute.name == "order of columns") {
      const auto shared = [](std::vector<std::string> names, const std::vector<std::string>& others) {
        std::erase_if(names, [&](const std::string& name) {
          return name == "," || std::ranges::count(others, name) == 0;
        });
        return names;
      };
      const std::vector<std::string> wanted = words_of(attribute.on_source);
      return shared(words, wanted) == shared(wanted, words) ? std::nullopt
                                                            : std::optional(Severity::blocks_cutover);
    }
    if (attribute.name == "encoding") return Severity::blocks_cutover;
    if (!attribute.on_source.empty() || !attribute.name.starts_with("column ")) return Severity::fault;
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
    return (has("not") && !has("default")) || has("check") || has("unique") ? Severity::fault
                                                                            : Severity::harmless;
  }

  std::vector<Alteration> repair(const Definition& wanted, const Definition& found,
                                 const SchemaDifference& /*difference*/) const override {
    if (wanted.kind == Kind::object || (wanted.kind == Kind::table && !wanted.has_logged_rows)) return {};
    Alteration alteration = alteration_to(wanted, found);
    if (wanted.kind == Kind::table) alteration.after.value().facts[keeps_rows_fact] = "yes";
    return {alteration};
  }

  std::string as_script(const std::vector<std::string>& statements) const override {
    return fmt::format("PRAGMA foreign_keys = OFF;\nBEGIN;\n{};\nCOMMIT;", join(statements, ";\n"));
  }

 private:
  Database database_;
};

}  // namespace

std::unique_ptr<SchemaReader> open_schema_reader(const DatabaseUrl& url, const std::stop_token& stop) {
  return std::make_unique<SqliteSchemaReader>(url, stop);
}

}  // namespace tandem::sqlite
