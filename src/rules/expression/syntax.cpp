#include "rules/expression/syntax.h"

#include <fmt/format.h>
#include <pg_query.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/sql_tokens.h"
#include "base/text.h"

namespace tandem {
namespace {

using Json = nlohmann::json;
using SyntaxKind = Syntax::Kind;

constexpr size_t longest_bytes = 16 * kibibyte;
constexpr int deepest = 100;

Error unsupported(std::string_view what) {
  return usage_error(fmt::format("rules do not have {}", what), "see the list in docs/expressions.md");
}

Syntax operation(std::string name, std::vector<Syntax> arguments) {
  return {SyntaxKind::operation, std::move(name), std::move(arguments)};
}

Syntax negated_if(bool negates, Syntax syntax) {
  return negates ? operation("not", {std::move(syntax)}) : std::move(syntax);
}

std::vector<std::string> names_in(const Json& list) {
  std::vector<std::string> names;
  for (const Json& part : list) {
    if (!part.contains("String")) throw unsupported("*");
    names.push_back(part["String"].value("sval", ""));
  }
  return names;
}

// Turns the parser's tree for one expression into a Syntax.
class SyntaxReader {
 public:
  SyntaxReader(std::string query, const RuleContext& context) : query_(std::move(query)), context_(context) {}

  Syntax read_query() {
    if (query_.size() > longest_bytes) {
      throw usage_error(fmt::format("an expression may have up to {}", format_size(longest_bytes)),
                        "put long lists into a look-up table");
    }
    if (query_.find('\0') != std::string::npos) throw usage_error("an expression cannot hold a NUL");
    const PgQueryParseResult result = pg_query_parse(query_.c_str());
    const std::string problem = result.error == nullptr ? "" : result.error->message;
    const Json tree = problem.empty() ? Json::parse(result.parse_tree, nullptr, false) : Json();
    pg_query_free_parse_result(result);
    if (!problem.empty()) {
      throw usage_error(problem, "write text in 'single quotes', and names with capitals in \"double\" ones");
    }
    const Json::json_pointer path("/stmts/0/stmt/SelectStmt");
    // Beside its target list, a bare SELECT has only two members, both defaults. Any more is a clause.
    const bool is_bare =
        tree.contains(path / "targetList") && tree["stmts"].size() == 1 && tree[path].size() == 3;
    if (!is_bare || tree[path]["targetList"].size() != 1 ||
        tree[path]["targetList"][0]["ResTarget"].contains("name")) {
      throw usage_error("this is not one expression");
    }
    return read(tree[path]["targetList"][0]["ResTarget"]["val"]);
  }

 private:
  Syntax read(const Json& wrapped) {
    if (++depth_ > deepest) {
      throw usage_error(fmt::format("an expression may be nested up to {} deep", deepest));
    }
    Syntax syntax = read_node(wrapped.begin().key(), wrapped.begin().value());
    --depth_;
    return syntax;
  }

  Syntax read_node(const std::string& kind, const Json& node) {
    if (kind == "A_Const") return read_constant(node);
    if (kind == "ColumnRef") return read_name(node);
    if (kind == "A_Expr") return read_operator(node);
    if (kind == "FuncCall") return read_call(node);
    if (kind == "CaseExpr") return read_case(node);
    if (kind == "TypeCast") {
      return {
          .kind = SyntaxKind::cast, .arguments = {read(node["arg"])}, .type = read_type(node["typeName"])};
    }
    if (kind == "CoalesceExpr") return operation("coalesce", read_all(node["args"]));
    if (kind == "MinMaxExpr") {
      return operation(node["op"] == "IS_LEAST" ? "least" : "greatest", read_all(node["args"]));
    }
    if (kind == "BoolExpr") {
      const std::string name = node["boolop"];
      return operation(ascii_lower(name.substr(0, name.find('_'))), read_all(node["args"]));
    }
    if (kind == "NullTest" || kind == "BooleanTest") {
      const std::string test =
          ascii_lower(node.value(kind == "NullTest" ? "nulltesttype" : "booltesttype", ""));
      const std::string what = test.substr(test.rfind('_') + 1);
      return negated_if(test.starts_with("is_not"),
                        operation(what == "unknown" ? "is null" : "is " + what, {read(node["arg"])}));
    }
    if (kind == "SubLink") throw usage_error("rules do not have subqueries", "use lookup('NAME', value)");
    if (kind == "SQLValueFunction") {
      throw usage_error("rules cannot read the clock or the session",
                        "use commit_time(), or put a column named user in double quotes");
    }
    throw unsupported(kind == "CollateClause" ? "collations" : "arrays, rows or parameters");
  }

  std::vector<Syntax> read_all(const Json& list) {
    std::vector<Syntax> all;
    for (const Json& item : list) all.push_back(read(item));
    return all;
  }

  // libpg_query's JSON leaves out zero and negative integers, so those are read again from the query's text.
  int64_t integer_in(const Json& constant) const {
    if (constant["ival"].contains("ival")) return constant["ival"]["ival"];
    const size_t location = std::min(constant.value("location", query_.size()), query_.size());
    for (const SqlToken& token :
         tokenize_sql(std::string_view(query_).substr(location), SqlFlavour::standard)) {
      if (const auto number = parse_integer<int64_t>(token.text)) return -*number;
    }
    return 0;
  }

  Syntax read_constant(const Json& node) const {
    if (node.contains("ival")) return {SyntaxKind::number, std::to_string(integer_in(node))};
    if (node.contains("fval")) return {SyntaxKind::number, node["fval"]["fval"]};
    if (node.contains("sval")) return {SyntaxKind::string, node["sval"].value("sval", "")};
    if (node.contains("boolval")) {
      return {SyntaxKind::boolean, node["boolval"].value("boolval", false) ? "true" : "false"};
    }
    if (node.contains("bsval")) {
      throw usage_error("rules do not have bit strings", R"(write bytes as '\x1f'::bytea)");
    }
    return {};
  }

  // Nothing if it is not a variable.
  std::optional<std::vector<Syntax>> values_of(const Json& wrapped) const {
    const std::vector<std::string> name =
        wrapped.contains("ColumnRef") ? names_in(wrapped["ColumnRef"]["fields"]) : std::vector<std::string>();
    if (name.size() != 2 || name.front() != "var") return std::nullopt;
    const auto variable = context_.variables.find(name.back());
    if (variable == context_.variables.end()) {
      throw usage_error(fmt::format("there is no variable \"{}\"", name.back()), "add it under [variables]");
    }
    std::vector<Syntax> values;
    for (const auto& [kind, text] : value_or_throw(variable->second)) {
      const bool is_number = kind == Literal::Kind::number;
      values.push_back({kind == Literal::Kind::text ? SyntaxKind::string
                                                    : (is_number ? SyntaxKind::number : SyntaxKind::boolean),
                        text});
    }
    return values;
  }

  Syntax read_name(const Json& node) const {
    if (auto values = values_of({{"ColumnRef", node}})) {
      if (values->size() != 1) throw usage_error("a variable that is a list can stand only in IN (...)");
      return std::move(values->front());
    }
    const std::vector<std::string> name = names_in(node["fields"]);
    Syntax column{SyntaxKind::column, name.back()};
    if (name.size() == 1) return column;
    if (name.size() != 2 || (name.front() != "old" && name.front() != "new")) {
      throw usage_error(fmt::format("{} is not a column or a variable", join(name, ".")),
                        "write COLUMN, old.COLUMN, new.COLUMN or var.NAME");
    }
    column.image = name.front() == "old" ? Syntax::Image::before : Syntax::Image::after;
    return column;
  }

  SqlType read_type(const Json& node) const {
    std::vector<int64_t> modifiers;
    for (const Json& modifier : node.value("typmods", Json::array())) {
      if (!modifier.contains("A_Const") || !modifier["A_Const"].contains("ival")) {
        throw unsupported("such a type");
      }
      modifiers.push_back(integer_in(modifier["A_Const"]));
    }
    return SqlType::named(names_in(node["names"]), modifiers, node.contains("arrayBounds"));
  }

  Syntax read_membership(const Json& node, const Json& items, bool negates) {
    std::vector<Syntax> arguments = {read(node["lexpr"])};
    for (const Json& item : items) {
      const auto values = values_of(item);
      for (const Syntax& value : values ? *values : std::vector{read(item)}) arguments.push_back(value);
    }
    return negated_if(negates, operation("in", std::move(arguments)));
  }

  Syntax read_operator(const Json& node) {
    const std::string kind = node["kind"];
    std::string sign = names_in(node["name"]).back();
    const Json& right = node["rexpr"];
    if (kind == "AEXPR_IN") return read_membership(node, right["List"]["items"], sign == "<>");
    if (kind == "AEXPR_OP_ANY" && sign == "=" && (right.contains("A_ArrayExpr") || values_of(right))) {
      return read_membership(node,
                             right.contains("A_ArrayExpr")
                                 ? right["A_ArrayExpr"].value("elements", Json::array())
                                 : Json::array({right}),
                             false);
    }
    std::vector<Syntax> arguments;
    if (node.contains("lexpr")) arguments.push_back(read(node["lexpr"]));
    if (kind == "AEXPR_BETWEEN" || kind == "AEXPR_NOT_BETWEEN") {
      for (const Json& end : right["List"]["items"]) arguments.push_back(read(end));
      return negated_if(kind != "AEXPR_BETWEEN", operation("between", std::move(arguments)));
    }
    if (kind == "AEXPR_SIMILAR" || kind.ends_with("_SYM") || kind.starts_with("AEXPR_OP_")) {
      throw unsupported("SIMILAR TO, SYMMETRIC, ALL, or ANY without a list");
    }
    arguments.push_back(read(right));
    if (kind == "AEXPR_NULLIF") return operation("nullif", std::move(arguments));
    if (kind.ends_with("DISTINCT")) {
      return negated_if(kind != "AEXPR_DISTINCT", operation("is distinct", std::move(arguments)));
    }
    const bool negates = sign.starts_with("!~");
    return negated_if(negates, operation(sign.substr(negates ? 1 : 0), std::move(arguments)));
  }

  Syntax read_call(const Json& node) {
    for (const char* part :
         {"agg_star", "agg_distinct", "agg_order", "agg_filter", "over", "func_variadic"}) {
      if (node.contains(part)) throw unsupported("aggregates");
    }
    std::vector<std::string> name = names_in(node["funcname"]);
    if (name.size() == 2 && name.front() == "pg_catalog") name.erase(name.begin());
    return {SyntaxKind::call, join(name, "."), read_all(node.value("args", Json::array()))};
  }

  // Each condition or value is followed by its result, and the last is the default.
  Syntax read_case(const Json& node) {
    std::vector<Syntax> arguments;
    if (node.contains("arg")) arguments.push_back(read(node["arg"]));
    for (const Json& branch : node["args"]) {
      for (const char* part : {"expr", "result"}) arguments.push_back(read(branch["CaseWhen"][part]));
    }
    arguments.push_back(node.contains("defresult") ? read(node["defresult"]) : Syntax());
    return operation(node.contains("arg") ? "case of" : "case", std::move(arguments));
  }

  std::string query_;
  const RuleContext& context_;
  int depth_ = 0;
};

}  // namespace

Error at_place(const std::string& place, const Error& error) {
  const bool has_place =
      place.empty() || std::string_view(error.what()).starts_with(place.substr(0, place.rfind(':') + 1));
  return usage_error(has_place ? error.what() : fmt::format("{}: {}", place, error.what()), error.fix());
}

Syntax Syntax::parse(const ConfigExpression& written, const RuleContext& context) {
  try {
    return SyntaxReader("SELECT " + written.text, context).read_query();
  } catch (const Error& error) {
    throw at_place(written.place, error);
  }
}

SqlType Syntax::parse_type(const ConfigExpression& written) {
  const Syntax cast = parse({"NULL::" + written.text, "", written.place}, {});
  if (cast.kind == SyntaxKind::cast && cast.arguments.front().kind == SyntaxKind::null) return cast.type;
  throw at_place(written.place, usage_error(fmt::format("\"{}\" is not a type", written.shown),
                                            R"(write one like "decimal(12,2))"
                                            "\""));
}

bool Syntax::contains(const std::function<bool(const Syntax&)>& is_wanted) const {
  return is_wanted(*this) ||
         std::ranges::any_of(arguments, [&](const Syntax& part) { return part.contains(is_wanted); });
}

void Syntax::encode(std::string& out, const RuleContext& context) const {
  put_byte(out, static_cast<uint8_t>(kind));
  put_byte(out, static_cast<uint8_t>(image));
  put_string(out, kind == SyntaxKind::cast ? type.name : text);
  put_varint(out, arguments.size());
  for (const Syntax& argument : arguments) argument.encode(out, context);
  if (kind == SyntaxKind::call && text == "lookup" && !arguments.empty() &&
      context.lookups.contains(arguments.front().text)) {
    put_fixed(out, context.lookups.at(arguments.front().text).digest);
  }
}

}  // namespace tandem
