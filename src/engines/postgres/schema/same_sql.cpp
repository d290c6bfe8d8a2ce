#include "engines/postgres/schema/same_sql.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "base/sql_tokens.h"
#include "engines/postgres/schema/parse_tree.h"

namespace tandem::postgres {
namespace {

using Tree = nlohmann::json;

// BETWEEN is stored as a nested AND, which the parser flattens when it reads that back.
void flatten(Tree& condition) {
  if (condition["boolop"] == "NOT_EXPR") return;
  Tree flat = Tree::array();
  for (Tree& term : condition["args"]) {
    if (!term.contains("BoolExpr") || term["BoolExpr"]["boolop"] != condition["boolop"]) {
      flat.push_back(std::move(term));
      continue;
    }
    for (Tree& inner : term["BoolExpr"]["args"]) flat.push_back(std::move(inner));
  }
  condition["args"] = std::move(flat);
}

// IN over varchar is stored as a cast of the array, and read back as a cast of each element.
void cast_elements(Tree& node) {
  Tree& cast = node["TypeCast"];
  if (!cast["arg"].contains("A_ArrayExpr") || !cast["arg"]["A_ArrayExpr"].contains("elements") ||
      cast["typeName"].erase("arrayBounds") == 0)
    return;
  Tree array = cast["arg"];
  for (Tree& element : array["A_ArrayExpr"]["elements"]) {
    element = {{"TypeCast", {{"arg", element}, {"typeName", cast["typeName"]}}}};
  }
  node = std::move(array);
}

void drop_output_names(Tree& select) {
  if (select.contains("larg")) drop_output_names(select["larg"]);
  if (!select.contains("targetList")) return;
  for (Tree& target : select["targetList"]) target["ResTarget"].erase("name");
}

void drop_qualifiers(Tree& node) {
  if (!node.is_structured()) return;
  if (node.contains("SubLink") && node["SubLink"].contains("testexpr"))
    drop_qualifiers(node["SubLink"]["testexpr"]);
  if (node.contains("SelectStmt") || node.contains("SubLink")) return;
  if (node.contains("ColumnRef")) {
    Tree& fields = node["ColumnRef"]["fields"];
    if (fields.size() == 2 && fields[1].contains("String")) fields.erase(0);
    return;
  }
  for (Tree& child : node) drop_qualifiers(child);
}

// A name may be written with more quotes than it needs.
void unquote_relation(Tree& cast) {
  const Tree::json_pointer text("/arg/A_Const/sval/sval");
  if (!cast.contains(text) || cast["typeName"]["names"].back()["String"]["sval"] != "regclass") return;
  const std::string name = cast[text];
  cast[text] = Tree::array();
  for (const SqlToken& token : tokenize_sql(name, SqlFlavour::standard))
    cast[text].push_back(token.unquoted());
}

void normalize(Tree& node) {
  if (!node.is_structured()) return;
  for (Tree& child : node) normalize(child);
  if (!node.is_object()) return;
  for (const char* key : {"location", "stmt_location", "stmt_len"}) node.erase(key);
  if (node.contains("BoolExpr")) flatten(node["BoolExpr"]);
  if (node.contains("TypeCast")) unquote_relation(node["TypeCast"]);
  if (node.contains("TypeCast")) cast_elements(node);
  // Nothing can refer to these columns by name.
  if (node.contains("rarg")) drop_output_names(node["rarg"]);
  if (node.contains("subselect")) drop_output_names(node["subselect"]["SelectStmt"]);
  // An index's options are compared separately, in any order.
  if (node.contains("IndexStmt")) node["IndexStmt"].erase("options");
}

std::optional<Tree> tree_of(const std::string& statement) {
  std::optional<Tree> parsed = parse_tree(statement);
  if (!parsed) return std::nullopt;
  Tree tree = std::move(*parsed);
  normalize(tree);
  const Tree::json_pointer outermost("/stmts/0/stmt/SelectStmt");
  if (!tree.contains(outermost)) return tree;
  // From version 16 on, a query of one table is printed with unqualified columns.
  Tree& select = tree[outermost];
  const Tree from = select.value("fromClause", Tree::array());
  if (from.size() == 1 && !from[0].contains("JoinExpr")) drop_qualifiers(select);
  return tree;
}

}  // namespace

bool is_same_sql(const std::string& a, const std::string& b) {
  const std::optional<Tree> tree = tree_of(a);
  return tree && tree == tree_of(b);
}

}  // namespace tandem::postgres
