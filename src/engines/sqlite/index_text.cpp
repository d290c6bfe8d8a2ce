#include "engines/sqlite/index_text.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace tandem::sqlite {
namespace {

bool is_word_letter(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return code >= 0x80 || std::isalnum(code) != 0 || letter == '_' || letter == '$';
}

bool is_quote(char letter) { return letter == '\'' || letter == '"' || letter == '`' || letter == '['; }

size_t token_size(std::string_view text) {
  const auto through = [&](std::string_view end, size_t from) {
    const size_t found = text.find(end, from);
    return found == std::string_view::npos ? text.size() : found + end.size();
  };
  if (text.starts_with("--")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  if (text[0] == '[') return through("]", 1);
  size_t size = 1;
  if (is_quote(text[0])) {
    size = through(text.substr(0, 1), 1);
    while (size < text.size() && text[size] == text[0]) size = through(text.substr(0, 1), size + 1);
  } else if (is_word_letter(text[0])) {
    const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
    while (size < text.size() && (is_word_letter(text[size]) || (is_number && text[size] == '.'))) ++size;
  }
  return size;
}

struct Token {
  std::string_view text;
  bool after_space = false;

  bool is(std::string_view lower) const { return ascii_lower(text) == lower; }
};

std::vector<Token> tokenize(std::string_view statement) {
  std::vector<Token> tokens;
  for (bool after_space = false; !statement.empty();) {
    const std::string_view text = statement.substr(0, token_size(statement));
    statement.remove_prefix(text.size());
    const bool is_space =
        trim(text).empty() || text == "\f" || text.starts_with("--") || text.starts_with("/*");
    if (!is_space) tokens.push_back({text, after_space});
    after_space = is_space;
  }
  return tokens;
}

std::string unquote(std::string_view token) {
  if (!is_quote(token[0])) return std::string(token);
  std::string name;
  for (size_t at = 1; at + 1 < token.size(); ++at) {
    name += token[at];
    if (token[at] == token[0] && token[0] != '[') ++at;
  }
  return name;
}

class Rewriter {
 public:
  Rewriter(const std::vector<std::string>& column_names, std::vector<size_t>& named) : named_(named) {
    for (const std::string& name : column_names) columns_.push_back(ascii_lower(name));
  }

  std::string rewrite(const Token* first, const Token* last) {
    std::string text;
    for (const Token* token = first; token != last; ++token) {
      const bool has_next = token + 1 != last;
      const bool is_name = is_quote(token->text[0]) || is_word_letter(token->text[0]);
      // ".5" is a number, not a column.
      const bool is_qualifier = is_name && has_next && token + 2 != last && token[1].text == "." &&
                                std::isdigit(static_cast<unsigned char>(token[2].text[0])) == 0;
      if (token->after_space && !text.empty()) text += ' ';
      if (is_qualifier) {
        ++token;
        continue;
      }
      const auto column = std::ranges::find(columns_, ascii_lower(unquote(token->text)));
      if (column != columns_.end()) named_.push_back(column - columns_.begin());
      // SQLite takes an unknown name in double quotes for a string, but not every build does so in a trigger.
      const bool is_other_name =
          (has_next && token[1].text == "(") || (token != first && token[-1].is("collate"));
      const bool is_string = token->text[0] == '"' && column == columns_.end() && !is_other_name;
      text += is_string ? enquote(unquote(token->text), '\'') : std::string(token->text);
    }
    return text;
  }

 private:
  std::vector<std::string> columns_;
  std::vector<size_t>& named_;
};

}  // namespace

std::vector<std::string> read_list_items(std::string_view statement) {
  const std::vector<Token> tokens = tokenize(statement);
  std::vector<std::string> items;
  size_t first = 0;
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].text == "(" && ++depth == 1) first = at + 1;
    const bool closes = tokens[at].text == ")" && --depth == 0;
    if (!closes && (tokens[at].text != "," || depth != 1)) continue;
    items.emplace_back(tokens[first].text.begin(), tokens[at - 1].text.end());
    first = at + 1;
    if (closes) break;
  }
  return items;
}

IndexText read_index_text(std::string_view statement, const std::vector<std::string>& column_names) {
  const std::vector<Token> tokens = tokenize(statement);
  const Token* const end = tokens.data() + tokens.size();
  IndexText index;
  Rewriter rewriter(column_names, index.columns_named);

  const Token* term = nullptr;
  int depth = 0;
  for (const Token* token = tokens.data(); token != end; ++token) {
    if (token->text == "(" && ++depth == 1) term = token + 1;
    const bool closes = token->text == ")" && --depth == 0;
    if (!closes && (token->text != "," || depth != 1)) continue;
    const bool has_order = token - term > 1 && (token[-1].is("asc") || token[-1].is("desc"));
    index.terms.push_back(rewriter.rewrite(term, has_order ? token - 1 : token));
    term = token + 1;
    if (!closes) continue;
    if (term != end && term->is("where")) index.predicate = rewriter.rewrite(term + 1, end);
    break;
  }
  return index;
}

}  // namespace tandem::sqlite
