#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/sql_tokens.h"
#include "base/text.h"
#include "model/table_schema.h"

namespace tandem::mysql {

// Every connection has ANSI_QUOTES on, and backslash escapes too.
inline std::string identifier(std::string_view name) { return enquote(name, '"'); }
std::string identifiers(const std::vector<std::string>& names);
std::string column_list(const TableSchema& table);
void append_quoted(std::string& out, std::string_view text);
std::string literal(std::string_view text);
void append_binary(std::string& out, std::string_view bytes);
std::string binary_literal(std::string_view bytes);

// The URL's database counts as the default schema, "public".
inline TableName table_named(std::string name) { return {"public", std::move(name)}; }
inline bool is_own(std::string_view name) { return name.starts_with("_tandem"); }

// A cursor over a statement's tokens, from left to right. The statement's text must outlive the cursor.
class Words {
 public:
  explicit Words(std::string_view statement, SqlFlavour flavour = SqlFlavour::mysql_ansi)
      : tokens_(tokenize_sql(statement, flavour)) {}

  bool at_end() const { return at_ >= tokens_.size(); }
  // `phrase` is lower-case keywords and punctuation, separated by spaces, such as "check ( json_valid".
  bool starts_with(std::string_view phrase) const;
  bool take(std::string_view phrase);
  // Both look only outside parentheses. skip_past() stays where it is if the phrase does not come.
  bool has(std::string_view phrase) const { return Words(*this).skip_past(phrase); }
  bool skip_past(std::string_view phrase);
  // What comes before the phrase, or all that is left.
  Words take_until(std::string_view phrase);

  // The next token without its quotes. Empty at the end.
  std::string name();
  // A name, with its database as the schema if it has one.
  TableName qualified_name();
  // The next token as a string literal: without quotes, and with escapes resolved.
  std::string string();
  // The next token or, if it opens parentheses, all up to their end.
  Words take_one();
  // The comma-separated items in the parentheses that come next. Empty if no parenthesis comes next.
  std::vector<Words> take_list();
  // What is left, cut at each separator outside parentheses.
  std::vector<Words> split_at(std::string_view separator) const;

  std::span<const SqlToken> rest() const { return std::span(tokens_).subspan(std::min(at_, tokens_.size())); }
  // What is left, without comments.
  std::string text() const;
  // The same, with each quoted identifier passed through `rename`.
  std::string text(const std::function<std::string(const std::string&)>& rename) const;

 private:
  explicit Words(std::span<const SqlToken> tokens) : tokens_(tokens.begin(), tokens.end()) {}
  Words since(size_t start) const { return Words(std::span(tokens_).subspan(start, at_ - start)); }
  void skip_one();

  std::vector<SqlToken> tokens_;
  size_t at_ = 0;
};

}  // namespace tandem::mysql
