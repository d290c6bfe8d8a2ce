#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/manifest.h"

namespace re2 {
class RE2;
}

namespace tandem {

// A glob (`*`, `?`, `[a-z]`, and `\` to escape), or a regular expression after "re:". It must match the
// whole of `schema.table`, or the whole name of a table in the default schema. Letter case matters.
class TablePattern {
 public:
  // Throws a usage error if `text` is not a valid pattern.
  explicit TablePattern(std::string text);

  // The pattern that matches just this name.
  static std::string only(std::string_view name);

  const std::string& text() const { return text_; }
  bool matches(const TableAliases& table) const;
  // What each wildcard or group stands for. Nothing if it does not match.
  std::optional<std::vector<std::string>> captures_in(const std::string& name) const;
  std::optional<std::vector<std::string>> captures_in(const TableAliases& table) const;
  size_t capture_count() const;

 private:
  std::string text_;
  std::shared_ptr<const re2::RE2> expression_;
};

// Columns use the same patterns. A pattern that is literally the column's name always matches.
bool any_matches_column(const std::vector<TablePattern>& patterns, const std::string& column);

// One POSIX regular expression that matches what any of `patterns` does. Nothing if one has syntax that only
// RE2 knows.
std::optional<std::string> as_posix_expression(const std::vector<std::string>& patterns);

// Chooses tables: none that `exclude` matches, and of the rest those that `include` matches, or all if
// it is empty.
class TableFilter {
 public:
  TableFilter() = default;
  TableFilter(const std::vector<std::string>& include, const std::vector<std::string>& exclude);

  static TableFilter of_none();

  bool selects(const TableAliases& table) const;
  bool selects_everything() const { return !selects_none_ && include_.empty() && exclude_.empty(); }

  // Throws a usage error for the first pattern that matches none of `tables`. A mistyped exclusion
  // counts too, since it would let data out.
  void require_matches(const std::vector<TableAliases>& tables, std::string_view noun = "table") const;

 private:
  std::vector<TablePattern> include_;
  std::vector<TablePattern> exclude_;
  bool selects_none_ = false;
};

}  // namespace tandem
