#include "rules/table_filter.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tandem {
namespace {

constexpr std::string_view expression_prefix = "re:";

std::string expression_for_glob(std::string_view glob) {
  std::string expression;
  for (size_t at = 0; at < glob.size(); ++at) {
    const size_t class_end = glob[at] == '[' ? glob.find(']', at + 2) : std::string_view::npos;
    if (glob[at] == '*') {
      expression += "(.*)";
    } else if (glob[at] == '?') {
      expression += "(.)";
    } else if (class_end != std::string_view::npos) {
      std::string members(glob.substr(at, class_end + 1 - at));
      if (members[1] == '!') members[1] = '^';
      expression += '(' + members + ')';
      at = class_end;
    } else {
      if (glob[at] == '\\' && at + 1 < glob.size()) ++at;
      expression += RE2::QuoteMeta(re2::StringPiece(&glob[at], 1));
    }
  }
  return expression;
}

bool any_matches(const std::vector<TablePattern>& patterns, const TableAliases& table) {
  return std::ranges::any_of(patterns, [&](const TablePattern& pattern) { return pattern.matches(table); });
}

[[noreturn]] void fail_unmatched(const TablePattern& pattern, const std::vector<TableAliases>& tables,
                                 std::string_view noun) {
  std::vector<std::string> own_names;
  std::vector<std::string> all_names;
  for (const TableAliases& table : tables) {
    own_names.push_back(table.qualified.front());
    all_names.insert(all_names.end(), table.qualified.begin(), table.qualified.end());
    all_names.insert(all_names.end(), table.bare.begin(), table.bare.end());
  }
  const auto likely = closest_match(pattern.text(), all_names);
  std::string fix = fmt::format("create the {}, or remove the pattern", noun);
  if (likely) {
    fix = fmt::format("did you mean \"{}\"?", *likely);
  } else if (!tables.empty()) {
    fix = fmt::format("correct or remove it; the {}s are {}", noun, name_some(own_names));
  }
  throw usage_error(fmt::format("the pattern \"{}\" matches no {}", pattern.text(), noun), fix);
}

}  // namespace

TablePattern::TablePattern(std::string text) : text_(std::move(text)) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_dot_nl(true);
  const bool is_expression = text_.starts_with(expression_prefix);
  expression_ = std::make_shared<const RE2>(
      is_expression ? text_.substr(expression_prefix.size()) : expression_for_glob(text_), options);
  if (!expression_->ok()) {
    throw usage_error(fmt::format("the pattern \"{}\" is not valid: {}", text_, expression_->error()),
                      R"(write a glob such as "public.order_*", or a regular expression after "re:")");
  }
}

std::string TablePattern::only(std::string_view name) {
  constexpr std::string_view special = "*?[\\:";
  std::string pattern;
  for (const char letter : name) {
    if (special.find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

bool TablePattern::matches(const TableAliases& table) const {
  const auto is_match = [&](const std::string& name) { return RE2::FullMatch(name, *expression_); };
  return std::ranges::any_of(table.qualified, is_match) || std::ranges::any_of(table.bare, is_match);
}

size_t TablePattern::capture_count() const { return expression_->NumberOfCapturingGroups(); }

std::optional<std::vector<std::string>> TablePattern::captures_in(const std::string& name) const {
  std::vector<re2::StringPiece> groups(capture_count() + 1);
  if (!expression_->Match(name, 0, name.size(), RE2::ANCHOR_BOTH, groups.data(),
                          static_cast<int>(groups.size()))) {
    return std::nullopt;
  }
  return std::vector<std::string>(groups.begin() + 1, groups.end());
}

// Bare names first, so that `*_old` does not capture the schema.
std::optional<std::vector<std::string>> TablePattern::captures_in(const TableAliases& table) const {
  for (const auto* names : {&table.bare, &table.qualified}) {
    for (const std::string& name : *names) {
      if (auto captures = captures_in(name)) return captures;
    }
  }
  return std::nullopt;
}

bool any_matches_column(const std::vector<TablePattern>& patterns, const std::string& column) {
  return std::ranges::any_of(patterns, [&](const TablePattern& pattern) {
    return pattern.text() == column || pattern.captures_in(column);
  });
}

std::optional<std::string> as_posix_expression(const std::vector<std::string>& patterns) {
  static const RE2 only_in_re2(R"(\(\?[^:]|\\[a-ce-rt-vx-zA-Z0-9]|\[[:.=])");
  const std::string expression = join(patterns, "|", [](const std::string& pattern) {
    return fmt::format("^(?:{})$", pattern.starts_with(expression_prefix)
                                       ? pattern.substr(expression_prefix.size())
                                       : expression_for_glob(pattern));
  });
  return RE2::PartialMatch(expression, only_in_re2) ? std::nullopt : std::optional(expression);
}

TableFilter::TableFilter(const std::vector<std::string>& include, const std::vector<std::string>& exclude)
    : include_(include.begin(), include.end()), exclude_(exclude.begin(), exclude.end()) {}

TableFilter TableFilter::of_none() {
  TableFilter filter;
  filter.selects_none_ = true;
  return filter;
}

bool TableFilter::selects(const TableAliases& table) const {
  return !selects_none_ && !any_matches(exclude_, table) &&
         (include_.empty() || any_matches(include_, table));
}

void TableFilter::require_matches(const std::vector<TableAliases>& tables, std::string_view noun) const {
  for (const auto* patterns : {&include_, &exclude_}) {
    for (const TablePattern& pattern : *patterns) {
      const auto is_match = [&](const TableAliases& table) { return pattern.matches(table); };
      if (std::ranges::none_of(tables, is_match)) fail_unmatched(pattern, tables, noun);
    }
  }
}

}  // namespace tandem
