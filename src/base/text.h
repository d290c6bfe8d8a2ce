#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tandem {

// The whole of `text` as a number, or nothing.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer number{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// `describe(item)` for each item, with `separator` between.
template <typename Items, typename Describe>
std::string join(const Items& items, std::string_view separator, Describe describe) {
  std::string joined;
  bool first = true;
  for (const auto& item : items) {
    if (!first) joined += separator;
    joined += describe(item);
    first = false;
  }
  return joined;
}

std::string join(const std::vector<std::string>& items, std::string_view separator);
// For messages: "a, b, c and 12 more".
std::string name_some(const std::vector<std::string>& names);
// "1 table", "2 tables".
std::string counted(uint64_t count, std::string_view noun);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string ascii_lower(std::string_view text);

// Wraps `text` in `mark` and doubles each `mark` inside, as SQL does for names and strings.
std::string enquote(std::string_view text, char mark);
// One word for a POSIX shell, for commands that messages suggest.
std::string shell_word(std::string_view text);

bool is_valid_utf8(std::string_view text);
void append_utf8(std::string& out, uint32_t code_point);
// Whether the byte is a UTF-8 continuation byte.
inline bool continues_character(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) == 0x80; }
// The longest start of `text` that fits and ends with a whole character.
std::string_view cut_between_characters(std::string_view text, size_t most_bytes);

// The candidate that `typed` is most likely a typo for, if any is close.
std::optional<std::string> closest_match(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace tandem
