// goldengate/syntax/ reads the language of parameter files: tokens (start here), includes and macros,
// statements, names and expressions. The lexer drops passwords, so that no later step can show them.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "goldengate/syntax/import_notes.h"

namespace tandem::goldengate {

struct Token {
  // A `secret` has no text. Nor has a `broken` token: an unclosed quote, or bytes that are not UTF-8.
  enum class Kind { word, symbol, single_quoted, double_quoted, secret, broken, end };

  // A word in any letter case, or a symbol. `lower` is in lower case.
  bool is(std::string_view lower) const { return !key.empty() && key == lower; }
  bool is_word() const { return kind == Kind::word; }
  bool is_quoted() const { return kind == Kind::single_quoted || kind == Kind::double_quoted; }
  bool is_number() const;
  // In upper case, for messages.
  std::string keyword() const;

  Kind kind = Kind::end;
  std::string text;
  // Of a word or a symbol: the text in lower case.
  std::string key;
  Place place;
  // False on a line that continues another with `&`.
  bool begins_line = false;
  // No space separates the token from the previous one.
  bool is_attached = false;
};

// The passwords found in the files, in lower case.
using Secrets = std::set<std::string>;

// Leaves out comments. Passwords go into `secrets`, and no further.
std::vector<Token> read_tokens(std::string_view text, const std::string& file, Secrets& secrets);

// The tokens must outlive the cursor. Past the last, it returns a token of kind `end`.
class Cursor {
 public:
  Cursor(std::span<const Token> tokens, const Place& place) : rest_(tokens), end_{.place = place} {}

  bool at_end() const { return rest_.empty(); }
  std::span<const Token> rest() const { return rest_; }
  const Token& peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : end_; }
  const Token& take();
  bool accept(std::string_view key);
  // A path or an address, which may be quoted.
  std::string take_text();
  // Moves to just after the first of those words, if there is one.
  bool seek(std::string_view keys);
  // These throw Untranslatable.
  void expect(std::string_view key);
  void expect_end() const;
  // What stands in the parentheses that come next.
  Cursor parenthesized();

 private:
  std::span<const Token> rest_;
  Token end_;
};

// Whether `key` is one of the space-separated words in `list`.
bool is_among(std::string_view key, std::string_view list);

}  // namespace tandem::goldengate
