// Rewrites definitions for a map. Their SQL is as the user wrote it, so names may be unquoted.

#include "engines/sqlite/schema/remap.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/sql_tokens.h"
#include "engines/sqlite/catalog/catalog.h"
#include "engines/sqlite/catalog/index_text.h"

namespace tandem::sqlite {
namespace {

// One constraint of a column or a table, with its name if it has one.
struct Clause {
  std::string word;
  std::string text;
};

// The first clause of a column's text is its name and type, and has no word.
std::vector<Clause> clauses_of(std::string_view item) {
  constexpr std::array openers = {"constraint", "primary", "not",        "unique",    "check",
                                  "default",    "collate", "references", "generated", "as"};
  const std::vector<SqlToken> tokens = tokenize_sql(item, SqlFlavour::sqlite);
  std::vector<Clause> clauses(1);
  const char* start = item.data();
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string word = ascii_lower(tokens[at].text);
    depth += (word == "(" ? 1 : 0) - (word == ")" ? 1 : 0);
    const bool goes_on = at == 0 || tokens[at - 1].is("set") || tokens[at - 1].is("always") ||
                         (at + 1 < tokens.size() && tokens[at + 1].is("deferrable"));
    if (depth == 0 && !goes_on && std::ranges::count(openers, word) > 0) {
      if (clauses.back().word != "constraint") {
        start = tokens[at].text.data();
        clauses.emplace_back();
      }
      clauses.back().word = word;
    }
    clauses.back().text.assign(start, tokens[at].text.end());
  }
  return clauses;
}

class Remapper {
 public:
  Remapper(const Definition& object, const SchemaMap& map)
      : from_(object), to_(object), map_(map), mapping_(map(object.table, object.aliases)) {
    to_.name = to_.table = mapping_.name;
    to_.aliases = mapping_.aliases;
    for (const char* prefix : {"column.", "uses."}) {
      for (const auto& [number, name] : object.facts_under(prefix)) columns_.push_back(name);
    }
  }

  std::vector<Definition> remap() {
    if (from_.kind == ObjectKind::sequence) {
      const ColumnMapping column = mapping_.column(from_.fact("column"));
      to_.facts["column"] = column.name.value_or("");
      if (!column.name || column.is_set || mapping_.is_merged) return {};
    } else if (from_.kind == ObjectKind::table && from_.has_logged_rows) {
      remap_table();
    } else if (!mapping_.is_mapped || from_.kind == ObjectKind::table) {
      return {from_};
    } else if (from_.kind != ObjectKind::index || !remap_index()) {
      return {};
    }
    return {to_};
  }

 private:
  // The text with the new names. Nothing if it uses a column that the map drops, or refers to a merged table.
  std::optional<std::string> rewritten(std::string_view text) {
    SqlEditor sql(text, SqlFlavour::sqlite);
    const std::vector<SqlToken>& tokens = sql.tokens();
    std::optional<TableMapping> parent;
    bool has_begun = false;
    reads_set_column_ = false;
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (sql.is(at, "(") || sql.is(at, ")")) has_begun = !parent || sql.is(at, "(");
      const std::string name = tokens[at].unquoted();
      if (sql.is(at - 1, "references")) {
        parent = map_({"main", name}, aliases_of(name));
        has_begun = false;
        if (parent->is_merged) return std::nullopt;
        if (parent->name.name != name) sql.replace(at, at, identifier(parent->name.name));
      }
      if (!has_begun || !tokens[at].may_be_name() || tokens[at].text.front() == '\'' || sql.is(at + 1, "(") ||
          sql.is(at - 1, "collate")) {
        continue;
      }
      if (sql.is(at + 1, ".") && ascii_lower(name) == ascii_lower(from_.table.name) && mapping_.is_mapped) {
        sql.replace(at, at + 1, "");
        continue;
      }
      const auto own = std::ranges::find(columns_, ascii_lower(name), ascii_lower);
      if (!parent && own == columns_.end()) continue;
      const ColumnMapping column = parent ? parent->column(name) : mapping_.column(*own);
      if (!column.name) return std::nullopt;
      reads_set_column_ = reads_set_column_ || column.is_set;
      if (*column.name != (parent ? name : *own)) sql.replace(at, at, identifier(*column.name));
    }
    return sql.text();
  }

  bool remap_index() {
    const std::string& statement = from_.fact("sql");
    const std::vector<SqlToken> tokens = tokenize_sql(statement, SqlFlavour::sqlite);
    const auto terms = rewritten(
        {std::ranges::find(tokens, "(", &SqlToken::text)->text.begin(), std::string_view(statement).end()});
    to_.part = renamed_part(from_.part, from_.table, mapping_.name);
    to_.facts = {
        {"sql",
         fmt::format("CREATE {}INDEX {} ON {} {}",
                     tokens[1].is("unique") && !reads_set_column_ && !mapping_.is_merged ? "UNIQUE " : "",
                     identifier(to_.part), identifier(mapping_.name.name), terms.value_or(""))}};
    for (const std::string& column : columns_) {
      if (const auto name = mapping_.column(column).name) to_.facts["uses." + *name] = *name;
    }
    return terms.has_value();
  }

  // Empty if the constraint cannot be kept under the map.
  std::string remap_constraint(const Clause& clause, bool is_of_set_column) {
    const std::string text = rewritten(clause.text).value_or("");
    if (clause.word == "primary") {
      has_key_ = additions_.key.empty() && !text.empty();
      return has_key_ ? text : "";
    }
    const bool is_about_one_value = clause.word == "not" || clause.word == "default" ||
                                    clause.word == "collate" || clause.word == "generated" ||
                                    clause.word == "as";
    return is_of_set_column || reads_set_column_ || (mapping_.is_merged && !is_about_one_value) ? "" : text;
  }

  std::string column_head(const std::string& name, std::string type) const {
    if (is_strict_ && (type.empty() || type == "NUMERIC")) type = "ANY";
    return identifier(name) + (type.empty() ? "" : " " + type);
  }

  std::string key_clause(const std::string& name) const {
    return std::ranges::count(additions_.key, name) > 0 ? " NOT NULL" : "";
  }

  // Empty if the column is left out.
  std::string remap_column(const std::string& name, const std::string& item) {
    const ColumnMapping column = mapping_.column(name);
    if (!column.name) return {};
    const std::vector<Clause> clauses = clauses_of(item);
    std::string text = clauses.front().text;
    if (column.is_set || !column.type.empty()) {
      text = column_head(*column.name, column.type);
    } else if (*column.name != name) {
      text.replace(0, tokenize_sql(text, SqlFlavour::sqlite).front().text.size(), identifier(*column.name));
    }
    for (const Clause& clause : std::span(clauses).subspan(1)) {
      const std::string kept = remap_constraint(clause, column.is_set);
      if (kept.empty() && (clause.word == "generated" || clause.word == "as")) return {};
      if (!kept.empty()) text += " " + kept;
      is_changed_ = is_changed_ || kept != clause.text;
    }
    return text + key_clause(*column.name);
  }

  void remap_table() {
    const std::string& statement = from_.fact("sql");
    const std::vector<SqlToken> tokens = tokenize_sql(statement, SqlFlavour::sqlite);
    const std::span options(std::ranges::find(tokens.rbegin(), tokens.rend(), ")", &SqlToken::text).base(),
                            tokens.end());
    const auto has_option = [&](std::string_view word) {
      return std::ranges::any_of(options, [&](const SqlToken& token) { return token.is(word); });
    };
    is_strict_ = has_option("strict");
    if (mapping_.is_mapped) additions_ = mapping_.additions(columns_);

    std::vector<std::string> items;
    const auto add_column = [&](const std::string& number, const std::string& name, const std::string& text) {
      to_.facts["column." + number] = name;
      to_.facts["text." + number] = items.emplace_back(text);
    };
    for (const auto& [number, name] : from_.facts_under("column.")) {
      for (const char* prefix : {"column.", "text."}) to_.facts.erase(prefix + number);
      const std::string text = remap_column(name, from_.fact("text." + number));
      if (!text.empty()) add_column(number, mapping_.column(name).name.value_or(name), text);
    }
    for (const Column& column : additions_.columns) {
      add_column("x" + column.name, column.name,
                 column_head(column.name, column.native_type) + key_clause(column.name));
    }
    const std::vector<std::string> written = read_list_items(statement);
    for (const std::string& item : std::span(written).subspan(columns_.size())) {
      const std::vector<SqlToken> words = tokenize_sql(item, SqlFlavour::sqlite);
      const std::string kept = remap_constraint(
          {ascii_lower(words.at(words[0].is("constraint") && words.size() > 2 ? 2 : 0).text), item}, false);
      if (!kept.empty()) items.push_back(kept);
      is_changed_ = is_changed_ || kept != item;
    }
    if (!additions_.key.empty()) {
      items.push_back(fmt::format("PRIMARY KEY ({})", join(additions_.key, ", ", identifier)));
    }

    std::vector<std::string> kept_options;
    if (is_strict_) kept_options.emplace_back(" STRICT");
    if (has_option("without") && (has_key_ || !additions_.key.empty())) {
      kept_options.emplace_back(" WITHOUT ROWID");
    }
    to_.facts["sql"] = fmt::format("CREATE TABLE {} ({}){}", identifier(mapping_.name.name),
                                   join(items, ", "), join(kept_options, ","));
    if (mapping_.is_mapped) to_.facts[mapped_fact] = "true";
    if (!mapping_.is_mapped && !is_changed_) to_ = from_;
  }

  const Definition& from_;
  Definition to_;
  const SchemaMap& map_;
  TableMapping mapping_;
  std::vector<std::string> columns_;
  Additions additions_;
  bool is_strict_ = false;
  bool has_key_ = false;
  bool is_changed_ = false;
  bool reads_set_column_ = false;
};

}  // namespace

std::vector<Definition> remap(const Definition& object, const SchemaMap& map) {
  if (!object.belongs_to_table()) return {object};
  return Remapper(object, map).remap();
}

}  // namespace tandem::sqlite
