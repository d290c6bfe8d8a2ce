// The part of term.h that binds operators, and SQL's other special forms.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/tree.h"
#include "rules/expression/term.h"

namespace tandem {
namespace {

using Terms = std::vector<Term>;

const SqlType& boolean_type() {
  static const SqlType type = SqlType::plain(LogicalType::boolean);
  return type;
}

// Every `step`th term from `first` on, leaving out the last `spared` terms.
std::vector<Term*> some_of(Terms& terms, size_t first = 0, size_t step = 1, size_t spared = 0) {
  std::vector<Term*> some;
  for (size_t at = first; at + spared < terms.size(); at += step) some.push_back(&terms[at]);
  return some;
}

// For terms that are alternatives for one result.
SqlType unify_results(const std::vector<Term*>& terms) {
  SqlType type = unify(terms);
  for (Term* term : terms) *term = term->as(type);
  return type;
}

// As in SQLite, a constant beside a column is read as the column would store it.
void apply_affinity(const std::vector<Term*>& terms) {
  const auto column = std::ranges::find_if(
      terms, [](const Term* term) { return term->type.is_dynamic() && !term->type.name.empty(); });
  if (column == terms.end()) return;
  const std::string declared = ascii_lower((*column)->type.name);
  const auto has = [&](std::string_view part) { return declared.find(part) != std::string::npos; };
  const bool is_text = !has("int") && (has("char") || has("clob") || has("text"));
  if (!is_text && !has("int") && has("blob")) return;
  for (Term* term : terms) {
    if (!term->is_constant) continue;
    Arena arena;
    const Datum datum = term->evaluate({arena, TransactionHeader()});
    const auto number =
        datum.kind == LogicalType::text ? Decimal::parse_scientific(trim(datum.text)) : std::nullopt;
    if (is_text && datum.is_number()) *term = term->as(SqlType());
    if (!is_text && number) {
      *term = Term::constant(Datum::of_decimal(*number, arena), SqlType::plain(LogicalType::decimal));
    }
  }
}

// False for types such as json and citext, whose equal values can have different texts.
bool has_equality(const SqlType& type) {
  const std::string name = type.name.substr(type.name.rfind('.') + 1);
  const bool is_loose = name == "citext" || name == "inet" || name == "cidr" || name == "money" ||
                        name.starts_with("macaddr") || name.starts_with("time");
  return type.logical == LogicalType::other
             ? !is_loose
             : type.logical != LogicalType::json && type.logical != LogicalType::interval;
}

void unify_for_comparing(const std::vector<Term*>& terms, bool orders) {
  apply_affinity(terms);
  const SqlType type = unify(terms);
  if (has_equality(type) && (!orders || type.logical != LogicalType::other)) return;
  throw usage_error(fmt::format("rules cannot {} values of type {}", orders ? "order" : "compare", type.name),
                    "compare their text, with ::text");
}

bool are_equal(const Datum& a, const Datum& b) {
  return !a.is_null() && !b.is_null() && std::is_eq(compare(a, b));
}

// `deciding` is the operand value that decides the result: false for AND, true for OR.
Term connective(Terms terms, bool deciding) {
  for (Term& term : terms) term = require_type(term, LogicalType::boolean, deciding ? "OR" : "AND");
  return {boolean_type(), [terms = std::move(terms), deciding](const Scope& scope) {
            Datum result = Datum::of_flag(!deciding);
            for (const Term& term : terms) {
              const Datum datum = term.evaluate(scope);
              if (datum.is_null()) result = datum;
              if (!datum.is_null() && datum.is_true() == deciding) return datum;
            }
            return result;
          }};
}

Term comparison(const std::string& sign, Terms terms) {
  const auto has = [&](char part) { return sign.find(part) != std::string::npos; };
  unify_for_comparing(some_of(terms), has('<') != has('>'));
  return {boolean_type(), [a = terms[0].evaluate, b = terms[1].evaluate, less = has('<'), equal = has('='),
                           more = has('>')](const Scope& scope) {
            const Datum x = a(scope);
            const Datum y = b(scope);
            if (x.is_null() || y.is_null()) return Datum();
            const std::weak_ordering order = compare(x, y);
            return Datum::of_flag(std::is_eq(order) ? equal : (std::is_lt(order) ? less : more));
          }};
}

Term between(Terms terms) {
  unify_for_comparing(some_of(terms), true);
  return {boolean_type(), [terms = std::move(terms)](const Scope& scope) {
            const Datum value = terms[0].evaluate(scope);
            const Datum low = terms[1].evaluate(scope);
            const Datum high = terms[2].evaluate(scope);
            const auto is_above = [](const Datum& a, const Datum& b) {
              return !a.is_null() && !b.is_null() && std::is_gt(compare(a, b));
            };
            if (is_above(low, value) || is_above(value, high)) return Datum::of_flag(false);
            return value.is_null() || low.is_null() || high.is_null() ? Datum() : Datum::of_flag(true);
          }};
}

Term membership(Terms terms) {
  unify_for_comparing(some_of(terms), false);
  return {boolean_type(), [terms = std::move(terms)](const Scope& scope) {
            const Datum value = terms.front().evaluate(scope);
            Datum result = Datum::of_flag(false);
            for (size_t at = 1; at < terms.size(); ++at) {
              const Datum member = terms[at].evaluate(scope);
              if (are_equal(value, member)) return Datum::of_flag(true);
              if (value.is_null() || member.is_null()) result = {};
            }
            return result;
          }};
}

Term distinction(Terms terms) {
  unify_for_comparing(some_of(terms), false);
  return {boolean_type(), [terms = std::move(terms)](const Scope& scope) {
            const Datum a = terms[0].evaluate(scope);
            const Datum b = terms[1].evaluate(scope);
            return Datum::of_flag(!are_equal(a, b) && !(a.is_null() && b.is_null()));
          }};
}

Term truth_test(const Term& term, bool wanted) {
  return {boolean_type(),
          [inner = require_type(term, LogicalType::boolean, "IS").evaluate, wanted](const Scope& scope) {
            const Datum datum = inner(scope);
            return Datum::of_flag(!datum.is_null() && datum.is_true() == wanted);
          }};
}

Term choice(Terms terms, bool has_subject) {
  const size_t first = has_subject ? 1 : 0;
  std::vector<Term*> tests = some_of(terms, first, 2, 1);
  std::vector<Term*> results = some_of(terms, first + 1, 2, 1);
  results.push_back(&terms.back());
  if (has_subject) {
    tests.push_back(&terms.front());
    unify_for_comparing(tests, false);
  } else {
    for (Term* test : tests) *test = require_type(*test, LogicalType::boolean, "WHEN");
  }
  const SqlType type = unify_results(results);
  return {type, [terms = std::move(terms), first](const Scope& scope) {
            const Datum subject = first == 0 ? Datum::of_flag(true) : terms.front().evaluate(scope);
            for (size_t at = first; at + 1 < terms.size(); at += 2) {
              if (are_equal(subject, terms[at].evaluate(scope))) return terms[at + 1].evaluate(scope);
            }
            return terms.back().evaluate(scope);
          }};
}

// COALESCE or, with an `order`, LEAST or GREATEST. NULLs are skipped.
Term pick(Terms terms, std::optional<std::weak_ordering> order) {
  if (order) unify_for_comparing(some_of(terms), true);
  const SqlType type = unify_results(some_of(terms));
  return {type, [terms = std::move(terms), order](const Scope& scope) {
            Datum best;
            for (const Term& term : terms) {
              const Datum datum = term.evaluate(scope);
              if (!datum.is_null() && (best.is_null() || compare(datum, best) == order)) best = datum;
              if (!best.is_null() && !order) break;
            }
            return best;
          }};
}

Term null_if(Terms terms) {
  unify_for_comparing(some_of(terms), false);
  const SqlType type = terms[0].type;
  return {type, [terms = std::move(terms)](const Scope& scope) {
            const Datum value = terms[0].evaluate(scope);
            return are_equal(value, terms[1].evaluate(scope)) ? Datum() : value;
          }};
}

Term arithmetic(char sign, Terms terms) {
  if (terms.size() == 1) {
    terms.insert(terms.begin(), Term::constant(Datum::of_integer(0), SqlType::plain(LogicalType::integer)));
  }
  const SqlType type = unify(some_of(terms));
  if (!type.is_number() && !type.is_dynamic()) {
    throw usage_error(fmt::format("{} needs numbers, not {}", sign, type.name),
                      "add a cast, such as ::numeric");
  }
  return strict(SqlType::plain(type.logical), std::move(terms),
                [sign](std::span<const Datum> values, Arena& arena) {
                  return calculate(sign, values[0], values[1], arena);
                });
}

Term concatenation(Terms terms) {
  const auto is_of = [&](LogicalType type) {
    return std::ranges::any_of(terms, [&](const Term& term) { return term.type.logical == type; });
  };
  if (is_of(LogicalType::json) || is_of(LogicalType::other)) {
    throw usage_error("|| joins only text, numbers, dates and bytes", "add a cast to ::text");
  }
  const LogicalType type = is_of(LogicalType::bytes) ? unify(some_of(terms)).logical : LogicalType::text;
  for (Term& term : terms) term = term.as(SqlType::plain(type));
  return strict(SqlType::plain(type), std::move(terms), [type](std::span<const Datum> values, Arena& arena) {
    return Datum{.kind = type, .text = arena.copy(std::string(values[0].text).append(values[1].text))};
  });
}

const Tree* member_of(const Tree& whole, const Datum& key) {
  if (key.kind != LogicalType::integer) return whole.find(key.text);
  const int64_t size = whole.kind == Tree::Kind::list ? std::ssize(whole.children) : 0;
  return key.number >= size || key.number < -size
             ? nullptr
             : &whole.children[key.number < 0 ? key.number + size : key.number];
}

Term json_member(Terms terms, bool as_text) {
  if (terms[0].type.logical != LogicalType::text) terms[0] = require_type(terms[0], LogicalType::json, "->");
  if (terms[1].type.logical != LogicalType::integer) {
    terms[1] = require_type(terms[1], LogicalType::text, "->");
  }
  return strict(
      SqlType::plain(as_text ? LogicalType::text : LogicalType::json), std::move(terms),
      [as_text](std::span<const Datum> values, Arena& arena) {
        const Tree whole = Tree::parse_json(values[0].text);
        const Tree* member = member_of(whole, values[1]);
        if (member == nullptr || (as_text && member->kind == Tree::Kind::null)) return Datum();
        return Datum::of_text(arena.copy(as_text && member->is_scalar() ? member->text : member->to_json()));
      });
}

Term bind_binary(const std::string& name, Terms arguments) {
  for (const std::string_view sign : {"=", "<>", "<", "<=", ">", ">="}) {
    if (name == sign) return comparison(name, std::move(arguments));
  }
  if (name == "*" || name == "/" || name == "%") return arithmetic(name[0], std::move(arguments));
  if (name == "~" || name == "~*" || name == "~~" || name == "~~*") {
    return bind_match(name, arguments[0], arguments[1]);
  }
  if (name == "->" || name == "->>") return json_member(std::move(arguments), name == "->>");
  if (name == "||") return concatenation(std::move(arguments));
  if (name == "is distinct") return distinction(std::move(arguments));
  if (name == "nullif") return null_if(std::move(arguments));
  throw usage_error(fmt::format("rules do not have the operator {}", name),
                    name == "==" ? "write =" : "see the list in docs/expressions.md");
}

}  // namespace

Term bind_operation(const std::string& name, std::vector<Term> arguments) {
  if (name == "and" || name == "or") return connective(std::move(arguments), name == "or");
  if (name == "not") {
    return strict(boolean_type(), {require_type(arguments[0], LogicalType::boolean, "NOT")},
                  [](std::span<const Datum> values, Arena&) { return Datum::of_flag(!values[0].is_true()); });
  }
  if (name == "is null") {
    return {boolean_type(), [inner = arguments[0].evaluate](const Scope& scope) {
              return Datum::of_flag(inner(scope).is_null());
            }};
  }
  if (name == "is true" || name == "is false") return truth_test(arguments[0], name == "is true");
  if (name == "between") return between(std::move(arguments));
  if (name == "in") return membership(std::move(arguments));
  if (name == "case" || name == "case of") return choice(std::move(arguments), name == "case of");
  if (name == "coalesce") return pick(std::move(arguments), std::nullopt);
  if (name == "least") return pick(std::move(arguments), std::weak_ordering::less);
  if (name == "greatest") return pick(std::move(arguments), std::weak_ordering::greater);
  if (name == "+" || name == "-") return arithmetic(name[0], std::move(arguments));
  const bool is_binary = arguments.size() == 2;
  return bind_binary(is_binary ? name : name + " before a value", std::move(arguments));
}

}  // namespace tandem
