#include "goldengate/conflicts.h"

#include <algorithm>
#include <map>

namespace tandem::goldengate {
namespace {

std::vector<std::string> exact_columns(Cursor& cursor, const Spelling& spelling) {
  std::vector<std::string> columns;
  for (const Name& name : read_column_names(cursor)) columns.push_back(spelling.exact(name));
  return columns;
}

ConflictKind kind_named(const Token& token) {
  static const std::map<std::string, ConflictKind> kinds = {
      {"insertrowexists", ConflictKind::insert_exists},
      {"updaterowexists", ConflictKind::update_differs},
      {"updaterowmissing", ConflictKind::update_missing},
      {"deleterowexists", ConflictKind::delete_differs},
      {"deleterowmissing", ConflictKind::delete_missing}};
  const auto found = kinds.find(token.key);
  if (found == kinds.end()) throw Untranslatable(token.place, "that is no kind of conflict");
  return found->second;
}

// (NAME, METHOD [, COLS (...)])
ConflictRule read_resolution(Cursor list, ConflictKind kind, const Spelling& spelling, ImportNotes& notes) {
  list.take();
  list.expect(",");
  const Token& method = list.take();
  ConflictRule rule;
  if (is_among(method.key, "usemax usemaxeq usemin usemineq")) {
    rule.method = method.key.starts_with("usemax") ? Method::maximum : Method::minimum;
    const std::vector<std::string> compared = exact_columns(list, spelling);
    if (compared.size() > 1) throw Untranslatable(method.place, method.keyword() + " takes one column");
    rule.column = compared.front();
    notes.note(method.place, method.keyword() + ": equal values are settled as docs/conflicts.md says");
  } else if (is_among(method.key, "overwrite ignore discard")) {
    rule.method = method.is("overwrite") ? Method::overwrite : Method::discard;
  } else if (!method.is("usedelta")) {
    throw Untranslatable(method.place, "its method has no equivalent");
  }
  list.accept(",");
  if (list.accept("cols")) (rule.method ? rule.columns : rule.additive) = exact_columns(list, spelling);
  list.expect_end();

  if (rule.columns.empty() && rule.additive.empty()) {
    if (!rule.method) throw Untranslatable(method.place, "USEDELTA needs COLS here");
    rule.kinds = {kind};
  } else if (kind != ConflictKind::update_differs && kind != ConflictKind::insert_exists) {
    throw Untranslatable(method.place, "COLS is only for a row that exists");
  } else {
    notes.note(method.place, rule.method ? "COLS: the group is settled this way for inserts and updates alike"
                                         : "USEDELTA: two inserts of one key add up too");
  }
  return rule;
}

bool share_column(const ConflictRule& one, const ConflictRule& other) {
  const auto is_in_other = [&](const std::string& column) {
    return std::ranges::count(other.columns, column) + std::ranges::count(other.additive, column) > 0;
  };
  return std::ranges::any_of(one.columns, is_in_other) || std::ranges::any_of(one.additive, is_in_other);
}

}  // namespace

void read_resolve_conflict(Cursor list, const Spelling& spelling, Resolution& resolution,
                           ImportNotes& notes) {
  const Token& name = list.take();
  const ConflictKind kind = kind_named(name);
  std::vector<ConflictRule> rules = resolution.rules;
  do {
    list.accept(",");
    const ConflictRule rule = read_resolution(list.parenthesized(), kind, spelling, notes);
    if (std::ranges::count(rules, rule) > 0) continue;
    const auto clashes = [&](const ConflictRule& other) {
      return share_column(rule, other) || (!rule.kinds.empty() && rule.kinds == other.kinds);
    };
    if (std::ranges::any_of(rules, clashes)) throw Untranslatable(name.place, "a column has two resolutions");
    rules.push_back(rule);
  } while (!list.at_end());
  const auto needs_old_rows = [](const ConflictRule& rule) {
    const bool is_plain = rule.method && !compares_column(*rule.method) && rule.kinds.size() == 1;
    return !is_plain ||
           (rule.kinds[0] != ConflictKind::insert_exists && rule.kinds[0] != ConflictKind::delete_missing);
  };
  resolution.needs_old_rows = resolution.needs_old_rows || std::ranges::any_of(rules, needs_old_rows);
  resolution.rules = std::move(rules);
}

void read_compare_columns(Cursor list, const Spelling& spelling, Resolution& resolution, ImportNotes& notes) {
  const Place place = list.peek().place;
  std::set<std::vector<std::string>> left_out;
  bool is_exact = true;
  bool compares = false;
  while (!list.at_end()) {
    if (is_among(list.peek().key, ", on update delete")) {
      list.take();
      continue;
    }
    const Token& scope = list.take();
    if (!is_among(scope.key, "all key keyandmod keyincluding allexcluding")) {
      throw Untranslatable(scope.place, "it cannot be read");
    }
    const auto columns = list.peek().is("(") ? exact_columns(list, spelling) : std::vector<std::string>();
    left_out.insert(scope.is("allexcluding") ? columns : std::vector<std::string>());
    is_exact = is_exact && scope.key.starts_with("all");
    compares = compares || !scope.is("key");
  }
  if (!compares) return;
  resolution.needs_old_rows = true;
  if (!is_exact || left_out.size() > 1) {
    notes.needs_manual_work(place,
                            "COMPARECOLS: all columns are compared, which finds more conflicts; "
                            "list the others under ignore");
  } else if (!left_out.begin()->empty()) {
    resolution.rules.push_back({.ignored = *left_out.begin()});
  }
}

ErrorResponse read_error_response(Cursor& cursor) {
  Cursor list = cursor.peek().is("(") ? cursor.parenthesized() : cursor;
  list.accept("-");
  const Token& error = list.take();
  list.accept(",");
  const Token& response = list.take();
  if (is_among(response.key, "abend transabort")) return {is_among(error.key, "default default2")};
  if (error.is("default") && is_among(response.key, "discard ignore exception transdiscard transexception")) {
    return {true, true};
  }
  // Oracle's numbers, and then MySQL's for a duplicate and ODBC's for no row.
  if (is_among(response.key, "discard ignore")) {
    if (is_among(error.key, "1 0001 00001 1062")) {
      return {false, true, {ConflictKind::insert_exists, ConflictKind::unique}};
    }
    if (is_among(error.key, "1403 01403 100")) {
      return {false, true, {ConflictKind::update_missing, ConflictKind::delete_missing}};
    }
  }
  throw Untranslatable(error.place, "this error and response have no equivalent; see docs/conflicts.md");
}

void resolve_remaining(Resolution& resolution, std::vector<ConflictKind> kinds, Method method) {
  for (const ConflictRule& rule : resolution.rules) {
    for (const ConflictKind kind : rule.kinds) std::erase(kinds, kind);
  }
  if (!kinds.empty()) resolution.rules.push_back({.kinds = std::move(kinds), .method = method});
}

}  // namespace tandem::goldengate
