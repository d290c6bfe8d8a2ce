// The same word can name a column, a function, a type or an option, and only the parser knows which. Its tree
// does not say where most names stand in the text, though. So each word is replaced in turn by a marker, and
// the marker's place in the tree gives the word's role.

#include "engines/postgres/schema/sql_names.h"

#include <fmt/format.h>

#include <re2/re2.h>
#include <algorithm>
#include <array>
#include <map>

#include "engines/postgres/schema/parse_tree.h"

namespace tandem::postgres {
namespace {

using Json = nlohmann::json;
// The table that each alias stands for. Empty for an ambiguous alias.
using Ranges = std::map<std::string, TableName>;

constexpr const char* marker = "_tandem_marker";

// The way from the root to a node.
struct TreePath {
  // Such as "/stmts/stmt/IndexStmt/indexParams/IndexElem/name".
  std::string keys;
  // The last node on the way under each key.
  std::map<std::string, const Json*> nodes;
};

std::optional<TreePath> find_marker(const Json& node) {
  if (!node.is_structured()) return node == marker ? std::optional(TreePath()) : std::nullopt;
  for (const auto& child : node.items()) {
    auto path = find_marker(child.value());
    if (!path) continue;
    if (node.is_object()) {
      path->keys.insert(0, "/" + child.key());
      path->nodes.emplace(child.key(), &child.value());
    }
    return path;
  }
  return std::nullopt;
}

TableName table_in(const Json& range) { return {range.value("schemaname", ""), range.value("relname", "")}; }

void add_ranges(const Json& node, Ranges& ranges) {
  if (!node.is_structured()) return;
  const auto add = [&](const std::string& alias, const TableName& table) {
    if (const auto [known, is_new] = ranges.emplace(alias, table); !is_new && known->second != table)
      known->second = {};
  };
  if (node.contains("alias")) {
    add(node["alias"].value("aliasname", ""), table_in(node));
  } else if (node.contains("RangeVar") && !node["RangeVar"].contains("alias")) {
    add(table_in(node["RangeVar"]).name, table_in(node["RangeVar"]));
  }
  for (const Json& child : node) add_ranges(child, ranges);
}

// The parser is PostgreSQL 15's. Each clause of a later version is taken out, or becomes one that keeps its
// expressions in place. `keywords` are words in capitals, with a space between them.
std::string for_older_parser(std::string keywords) {
  static const RE2 is_json("IS (NOT )?JSON( SCALAR| ARRAY| OBJECT)?");
  static const RE2 names_nothing(
      "WITHOUT OVERLAPS|PERIOD|NOT ENFORCED|AT LOCAL|WITH UNIQUE KEYS|FORMAT JSON|(KEEP|OMIT) QUOTES|"
      "WITH(OUT)?( (UN)?CONDITIONAL)? WRAPPER|((NULL|ERROR|TRUE|FALSE|UNKNOWN|ABSENT|EMPTY ARRAY|EMPTY "
      "OBJECT) )?"
      "ON (EMPTY|ERROR|NULL)");
  RE2::GlobalReplace(&keywords, is_json, "IS NULL");
  RE2::GlobalReplace(&keywords, names_nothing, "");
  if (keywords.ends_with("RETURNING"))
    return keywords.replace(keywords.rfind("RETURNING"), std::string::npos, ", NULL::");
  if (keywords.ends_with("DEFAULT") && !keywords.ends_with("SET DEFAULT"))
    return keywords.replace(keywords.rfind("DEFAULT"), std::string::npos, ",");
  return keywords;
}

bool is_keyword(const SqlToken& token) {
  return std::ranges::all_of(token.text, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

std::string with_marker(const std::string& sql, std::optional<size_t> marked) {
  SqlEditor editor(sql, SqlFlavour::standard);
  const std::vector<SqlToken>& tokens = editor.tokens();
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (at == marked) editor.replace(at, at, marker);
    // As in JSON_OBJECT('a' : b).
    if (tokens[at].text == ":" && tokens[at].after_space) editor.replace(at, at, ",");
    if (!is_keyword(tokens[at])) continue;
    const size_t first = at;
    std::string keywords(tokens[at].text);
    while (at + 1 < tokens.size() && is_keyword(tokens[at + 1])) (keywords += ' ') += tokens[++at].text;
    editor.replace(first, at, for_older_parser(std::move(keywords)));
  }
  return editor.text();
}

std::optional<SqlName> role_in_reference(const TreePath& path, const std::string& word, const Ranges& ranges,
                                         const TableName& own) {
  using Role = SqlName::Role;
  const Json& fields = path.nodes.at("ColumnRef")->at("fields");
  const bool is_in_subquery = path.nodes.contains("subselect");
  if (fields.size() == 1 && !is_in_subquery) return SqlName{.role = Role::column, .table = own};
  const Json::json_pointer text("/String/sval");
  const bool is_qualifier = fields.size() == 2 && fields[0].value(text, "") == marker;
  const auto range =
      fields.size() == 2 ? ranges.find(is_qualifier ? word : fields[0].value(text, "")) : ranges.end();
  if (range == ranges.end() || range->second.schema.empty()) return SqlName{.role = Role::unresolved_column};
  if (!is_qualifier) return SqlName{.role = Role::column, .table = range->second};
  if (fields[1].contains("A_Star")) return SqlName{.role = Role::whole_row, .table = range->second};
  if (word == own.name && range->second == own) return SqlName{.role = Role::qualifier, .table = own};
  return std::nullopt;
}

std::optional<SqlName> role_at(const TreePath& path, const std::string& word, const Ranges& ranges,
                               const TableName& own) {
  using Role = SqlName::Role;
  const auto is_at = [&](std::string_view end) { return path.keys.ends_with(end); };
  constexpr std::array of_own_columns = {"/IndexElem/name",       "/PartitionElem/name",
                                         "/keys/String/sval",     "/including/String/sval",
                                         "/fk_attrs/String/sval", "/fk_del_set_cols/String/sval"};
  if (std::ranges::any_of(of_own_columns, is_at)) return SqlName{.role = Role::column, .table = own};
  if (is_at("/pk_attrs/String/sval"))
    return SqlName{.role = Role::column, .table = table_in(path.nodes.at("Constraint")->at("pktable"))};
  if (is_at("/ColumnRef/fields/String/sval")) return role_in_reference(path, word, ranges, own);
  if (is_at("/usingClause/String/sval")) return SqlName{.role = Role::unresolved_column};
  if (is_at("/RangeVar/alias/colnames/String/sval"))
    return SqlName{.role = Role::whole_row, .table = table_in(*path.nodes.at("RangeVar"))};
  if (!is_at("/pktable/relname") && !is_at("/RangeVar/relname")) return std::nullopt;
  const bool is_parent = is_at("/pktable/relname");
  const Json& range = *path.nodes.at(is_parent ? "pktable" : "RangeVar");
  // Only the server's own tables, and a query's WITH names, are printed without a schema.
  if (!range.contains("schemaname")) return std::nullopt;
  return SqlName{.role = is_parent || range.contains("alias") ? Role::table : Role::unaliased_table,
                 .table = {table_in(range).schema, word}};
}

}  // namespace

bool may_be_name(const SqlToken& token) {
  const char first = token.text.front();
  return first == '"' || first == '_' ||
         (first >= 'a' && first <= 'z' && token.text != "true" && token.text != "false");
}

std::optional<std::vector<SqlName>> find_names(std::string_view opening, const std::string& sql,
                                               const TableName& own) {
  const auto parse = [&](std::optional<size_t> marked) {
    return parse_tree(fmt::format("{}{}", opening, with_marker(sql, marked)));
  };
  const std::optional<Json> whole = parse(std::nullopt);
  if (!whole) return std::nullopt;
  Ranges ranges{{own.name, own}};
  add_ranges(*whole, ranges);
  std::vector<SqlName> names;
  const std::vector<SqlToken> tokens = tokenize_sql(sql, SqlFlavour::standard);
  for (size_t at = 0; at < tokens.size(); ++at) {
    // Sparing these a parse keeps a long list of constants quick.
    const bool is_type = at > 1 && tokens[at - 1].text == ":" && tokens[at - 2].text == ":";
    // The marker is valid wherever a name is, so if the statement no longer parses, the word was not a name.
    const std::optional<Json> marked = may_be_name(tokens[at]) && !is_type ? parse(at) : std::nullopt;
    const auto path = marked ? find_marker(*marked) : std::nullopt;
    if (auto name = path ? role_at(*path, tokens[at].unquoted(), ranges, own) : std::nullopt) {
      name->token = at;
      names.push_back(std::move(*name));
    }
  }
  return names;
}

}  // namespace tandem::postgres
