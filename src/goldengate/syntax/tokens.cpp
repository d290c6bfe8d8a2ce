#include "goldengate/syntax/tokens.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "goldengate/syntax/limits.h"
#include "goldengate/syntax/vocabulary.h"

namespace tandem::goldengate {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view digits = "0123456789";

// Text pasted from mail or web pages has byte order marks and no-break spaces. DOS ends a file with 0x1A.
size_t blank_bytes(std::string_view text) {
  if (!text.empty() && std::string_view(" \t\f\v\x1A").find(text[0]) != std::string_view::npos) return 1;
  if (text.starts_with(byte_order_mark)) return byte_order_mark.size();
  return text.starts_with(no_break_space) ? no_break_space.size() : 0;
}

bool starts_word(std::string_view text) {
  if (text.empty() || blank_bytes(text) > 0) return false;
  const auto code = static_cast<unsigned char>(text[0]);
  return code > 0x7f || std::isalnum(code) != 0 || code == '_' || code == '$' || code == '#';
}

class Lexer {
 public:
  Lexer(const std::string& file, Secrets& secrets) : place_{file}, secrets_(secrets) {}

  void read_line(std::string_view line) {
    rest_ = line;
    ++place_.line;
    const size_t first = tokens_.size();
    for (bool has_gap = true;; has_gap = false) {
      has_gap = skip_blanks() || has_gap;
      if (rest_.empty() || rest_.starts_with("--")) break;
      const bool is_first = tokens_.size() == first;
      if ((is_first || tokens_.back().is(";")) && at_comment()) break;
      if (rest_[0] == '&' && (!awaits_secret_ || rest_.size() == 1 || blank_bytes(rest_.substr(1)) > 0)) {
        rest_.remove_prefix(1);
        is_continued_ = true;
        continue;
      }
      Token token = awaits_secret_ && at_secret(is_first) ? read_secret() : read_token();
      token.place = place_;
      token.begins_line = is_first && !is_continued_ && token.kind != Token::Kind::secret;
      token.is_attached = !has_gap && !is_continued_;
      add(std::move(token));
    }
  }

  std::vector<Token> finish() { return std::move(tokens_); }

 private:
  bool skip_blanks() {
    const size_t before = rest_.size();
    while (const size_t bytes = blank_bytes(rest_)) rest_.remove_prefix(bytes);
    return rest_.size() < before;
  }

  bool at_comment() const {
    constexpr std::string_view keyword = "comment";
    const auto is_parted_at = [&](size_t at) {
      return at == rest_.size() || blank_bytes(rest_.substr(at)) > 0;
    };
    if (awaits_secret_) return false;
    if (rest_[0] == '#') return is_parted_at(std::min(rest_.find_first_not_of('#'), rest_.size()));
    if (ascii_lower(rest_.substr(0, keyword.size())) != keyword) return false;
    const std::string_view after = rest_.substr(keyword.size());
    if (depth_ == 0) return !starts_word(after);
    // Inside parentheses, COMMENT may be a column's name.
    const std::string_view words = trim(after);
    const std::string next = ascii_lower(words.substr(0, words.find(' ')));
    return is_parted_at(keyword.size()) && starts_word(words) && !is_among(next, "and or is");
  }

  // Whether a password follows. In a macro's body, PASSWORD may be a column that is compared or assigned.
  bool at_secret(bool is_first) const {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t"));
    const bool is_next_parameter = is_first && !is_continued_ && is_parameter(ascii_lower(word));
    return !is_among(word, "= <> , ;") && !word.starts_with("=@") && !is_next_parameter;
  }

  Token read_secret() {
    const bool is_quoted = rest_[0] == '"' || rest_[0] == '\'';
    const size_t closing = is_quoted ? rest_.find(rest_[0], 1) : std::string_view::npos;
    const bool is_closed = closing != std::string_view::npos;
    const size_t end = std::min(rest_.find_first_of(" \t,", is_closed ? closing : 0), rest_.size());
    secrets_.insert(ascii_lower(is_closed ? rest_.substr(1, closing - 1) : rest_.substr(0, end)));
    rest_.remove_prefix(std::max<size_t>(end, 1));
    return {.kind = Token::Kind::secret};
  }

  Token read_token() {
    if (rest_[0] == '"' || rest_[0] == '\'') return read_quoted();
    const bool is_word = starts_word(rest_);
    const size_t length = is_word ? word_length() : (is_among(rest_.substr(0, 2), "<> <= >= !=") ? 2 : 1);
    const std::string text(rest_.substr(0, length));
    rest_.remove_prefix(length);
    if (!is_valid_utf8(text)) return {.kind = Token::Kind::broken};
    return {is_word ? Token::Kind::word : Token::Kind::symbol, text, ascii_lower(text)};
  }

  size_t word_length() const {
    const auto goes_on = [&](size_t at) {
      const bool is_macro_hyphen = rest_[0] == '#' && rest_[at] == '-' && starts_word(rest_.substr(at + 1));
      return starts_word(rest_.substr(at)) || is_macro_hyphen;
    };
    size_t length = 1;
    while (length < rest_.size() && goes_on(length)) ++length;
    return length;
  }

  Token read_quoted() {
    const char mark = rest_[0];
    Token token{.kind = mark == '"' ? Token::Kind::double_quoted : Token::Kind::single_quoted};
    for (size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == mark && (++at == rest_.size() || rest_[at] != mark)) {
        rest_.remove_prefix(at);
        return is_valid_utf8(token.text) ? token : Token{.kind = Token::Kind::broken};
      }
      token.text += rest_[at];
    }
    rest_ = {};
    return {.kind = Token::Kind::broken};
  }

  void add(Token token) {
    if (token.is("(") && ++depth_ > deepest_parentheses) {
      throw refusal_at(place_, fmt::format("parentheses nest more than {} deep", deepest_parentheses),
                       "close them, or simplify the statement");
    }
    if (token.is(")") && depth_ > 0) --depth_;
    if (token.is(";")) depth_ = 0;
    if (tokens_.size() == most_tokens) {
      throw refusal_at(place_, fmt::format("there are more than {} words and signs", most_tokens),
                       "use wildcards in place of long lists");
    }
    // ASMPASSWORD and DECRYPTPASSWORD too, but not hr.password.
    const bool is_name_part = token.is_attached && !tokens_.back().is(",");
    const bool is_keyword = token.key.ends_with("password") && !token.key.starts_with('#');
    awaits_secret_ = is_keyword && depth_ == 0 && !is_name_part && !rest_.starts_with('.');
    is_continued_ = false;
    tokens_.push_back(std::move(token));
  }

  Place place_;
  Secrets& secrets_;
  std::string_view rest_;
  std::vector<Token> tokens_;
  size_t depth_ = 0;
  bool is_continued_ = false;
  bool awaits_secret_ = false;
};

}  // namespace

bool Token::is_number() const { return is_word() && text.find_first_not_of(digits) == std::string::npos; }

std::string Token::keyword() const {
  std::string upper = key.substr(0, longest_name_bytes);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return upper;
}

std::vector<Token> read_tokens(std::string_view text, const std::string& file, Secrets& secrets) {
  Lexer lexer(file, secrets);
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lexer.read_line(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lexer.finish();
}

const Token& Cursor::take() {
  const Token& token = peek();
  if (at_end()) return token;
  end_.place = token.place;
  rest_ = rest_.subspan(1);
  return token;
}

bool Cursor::accept(std::string_view key) {
  if (!peek().is(key)) return false;
  take();
  return true;
}

bool Cursor::seek(std::string_view keys) {
  while (!at_end()) {
    if (is_among(take().key, keys)) return true;
  }
  return false;
}

void Cursor::expect(std::string_view key) {
  if (!accept(key)) throw Untranslatable(peek().place, fmt::format("\"{}\" is missing", key));
}

void Cursor::expect_end() const {
  if (!at_end()) throw Untranslatable(peek().place, "the clause goes on where it should end");
}

Cursor Cursor::parenthesized() {
  const Place opening = peek().place;
  expect("(");
  const std::span<const Token> inside = rest_;
  for (size_t depth = 1; !at_end();) {
    const Token& token = take();
    if (token.is("(")) ++depth;
    if (token.is(")") && --depth == 0) return {inside.first(inside.size() - rest_.size() - 1), opening};
  }
  throw Untranslatable(opening, "a parenthesis or a quote is not closed");
}

std::string Cursor::take_text() {
  if (peek().is_quoted()) return take().text;
  std::string text;
  while (!peek().key.empty() && !is_among(peek().key, ", ; ( )") && (text.empty() || peek().is_attached)) {
    text += take().text;
  }
  return text;
}

bool is_among(std::string_view key, std::string_view list) {
  if (key.empty()) return false;
  for (size_t at = list.find(key); at != std::string_view::npos; at = list.find(key, at + 1)) {
    const size_t end = at + key.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) {
      return key.find(' ') == std::string_view::npos;
    }
  }
  return false;
}

}  // namespace tandem::goldengate
