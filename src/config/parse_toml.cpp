#include "config/parse_toml.h"

#include "base/text.h"
#include "config/config.h"

namespace tandem {
namespace {

constexpr size_t most_key_parts = 16;

// toml++ limits the nesting of values but not of dotted keys, and frees tables recursively.
void refuse_deep_keys(std::string_view text, const std::string& path) {
  size_t line = 1;
  size_t dots = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\n') {
      ++line;
      dots = 0;
      quote = 0;
    } else if (quote != 0) {
      if (letter == '\\' && quote == '"') ++at;
      if (letter == quote && quote != '#') quote = 0;
    } else if (letter == '"' || letter == '\'' || letter == '#') {
      quote = letter;
    } else if (letter == '.' && ++dots >= most_key_parts) {
      throw usage_error(
          fmt::format("{}:{}: a line may have keys of at most {} parts", path, line, most_key_parts));
    }
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& path) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string_view::npos) {
    throw usage_error(path + " is saved as UTF-16, or is not text", "save it as UTF-8");
  }
  refuse_deep_keys(text, path);
  try {
    return toml::parse(text, std::string_view(path));
  } catch (const toml::parse_error& error) {
    const std::vector<std::string_view> lines = split(text, '\n');
    const size_t line = error.source().begin.line;
    const std::string_view written = line >= 1 && line <= lines.size() ? lines[line - 1] : "";
    // The parser quotes what it saw, which on such a line may be part of a password.
    const bool may_hold_secret = hide_passwords(written) != written;
    std::string fix = R"(write each setting as key = "value", with straight quotes)";
    if (written.find('\\') != std::string_view::npos) {
      fix += "; for text with backslashes, use 'single quotes'";
    }
    if (!is_valid_utf8(text)) fix = "save the file as UTF-8";
    throw usage_error(fmt::format("{}:{}: {}", path, line,
                                  may_hold_secret ? "this line is not valid TOML" : error.description()),
                      fix);
  }
}

}  // namespace tandem
