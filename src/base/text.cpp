#include "base/text.h"

#include <fmt/core.h>

#include <utf8proc.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace tandem {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return join(items, separator, [](const std::string& item) { return item; });
}

std::string name_some(const std::vector<std::string>& names) {
  constexpr size_t most = 10;
  if (names.size() <= most) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + most}, ", "),
                     names.size() - most);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  const size_t first = text.find_first_not_of(blank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blank) - first + 1);
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string enquote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char letter : text) quoted.append(letter == mark ? 2 : 1, letter);
  return quoted + mark;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

bool is_valid_utf8(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  while (true) {
    // Most text is ASCII, which needs no call for each byte.
    for (uint64_t eight = 0; text.size() >= sizeof eight; text.remove_prefix(sizeof eight)) {
      std::memcpy(&eight, text.data(), sizeof eight);
      if ((eight & 0x8080808080808080) != 0) break;
    }
    text = {std::ranges::find_if(text, [](char byte) { return static_cast<uint8_t>(byte) >= 0x80; }),
            text.end()};
    if (text.empty()) return true;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code_point);
    if (size < 1) return false;
    text.remove_prefix(size);
  }
}

void append_utf8(std::string& out, uint32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(),
             bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data()));
}

std::string_view cut_between_characters(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  for (int step = 0; step < 3 && most_bytes > 0 && continues_character(text[most_bytes]); ++step)
    --most_bytes;
  return text.substr(0, most_bytes);
}

std::optional<std::string> closest_match(std::string_view typed, const std::vector<std::string>& candidates) {
  constexpr size_t longest_compared = 200;
  const std::string lower = ascii_lower(typed.substr(0, longest_compared));
  std::optional<std::string> best;
  size_t best_distance = std::max<size_t>(2, lower.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(lower, ascii_lower(candidate));
    if (distance < best_distance && distance < candidate.size()) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

}  // namespace tandem
