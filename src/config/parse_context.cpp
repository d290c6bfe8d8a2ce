#include "config/parse_context.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/bytes.h"
#include "base/file_system.h"
#include "base/text.h"

namespace tandem {
namespace {

constexpr uint64_t largest_lookup_bytes = 64 * mebibyte;

// One line's fields, as RFC 4180 has them, but without spaces outside quotes. Nothing if a quote is not
// closed.
std::optional<std::vector<std::string>> read_record(std::string_view& rest, char separator) {
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  std::string spaces;
  while (!rest.empty()) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    if (letter == '"' && is_quoted && rest.starts_with('"')) {
      fields.back() += letter;
      rest.remove_prefix(1);
    } else if (letter == '"' && (is_quoted || fields.back().empty())) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && (letter == '\n' || letter == '\r')) {
      if (letter == '\r' && rest.starts_with('\n')) rest.remove_prefix(1);
      break;
    } else if (!is_quoted && letter == separator) {
      fields.emplace_back();
      spaces.clear();
    } else if (!is_quoted && (letter == ' ' || letter == '\t')) {
      if (!fields.back().empty()) spaces += letter;
    } else {
      fields.back() += std::exchange(spaces, {}) + letter;
    }
  }
  // Spreadsheets fill each row up to the widest.
  while (fields.size() > 2 && fields.back().empty()) fields.pop_back();
  return is_quoted ? std::nullopt : std::optional(fields);
}

// Whether a row looks like a header: a field is a usual heading, or both are words in the same letter case.
bool may_be_header(const std::pair<const std::string, std::string>& row) {
  const auto has_small_letter = [](const std::string& text) {
    return std::ranges::any_of(text, [](unsigned char letter) { return std::islower(letter) != 0; });
  };
  const auto is_word = [](const std::string& text) {
    return !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  };
  constexpr std::array usual = {"id", "key", "code", "name", "value"};
  if (std::ranges::count(usual, ascii_lower(row.first)) + std::ranges::count(usual, ascii_lower(row.second)) >
      0)
    return true;
  return is_word(row.first) && is_word(row.second) &&
         has_small_letter(row.first) == has_small_letter(row.second);
}

void read_csv(const std::string& path, Lookup& lookup) {
  const auto file = local_file_system().open_to_read(path);
  if (!file) throw usage_error("there is no file " + path, "correct the path");
  if (file->size() > largest_lookup_bytes) {
    throw usage_error(fmt::format("{} is larger than {}, the limit for a look-up table", path,
                                  format_size(largest_lookup_bytes)));
  }
  const std::string text = file->read(0, file->size());
  if (!is_valid_utf8(text) || text.find('\0') != std::string::npos) {
    throw usage_error(path + " is not UTF-8 text", "save it as UTF-8");
  }
  std::string_view rest = std::string_view(text).substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  // Spreadsheets in many countries write semicolons.
  const std::string_view first_line = rest.substr(0, rest.find_first_of("\r\n"));
  const size_t first_separator =
      first_line.find_first_of(",;\t", first_line.starts_with('"') ? first_line.find('"', 1) : 0);
  const char separator = first_separator == std::string_view::npos ? ',' : first_line[first_separator];
  bool has_values = false;
  for (size_t line = 1; !rest.empty(); ++line) {
    const auto fields = read_record(rest, separator);
    if (!fields)
      throw usage_error(fmt::format("row {} of {} opens a quote that is not closed", line, path), "close it");
    if (fields->size() > 2) {
      throw usage_error(
          fmt::format("row {} of {} has {} fields, and not a key and a value", line, path, fields->size()),
          "remove the other columns, or put a field that holds a separator in double quotes");
    }
    if (std::ranges::all_of(*fields, &std::string::empty)) continue;
    has_values = has_values || !fields->back().empty();
    if (lookup.values.emplace(fields->front(), fields->back()).first->second != fields->back()) {
      throw usage_error(fmt::format("row {} of {} gives its key a second value", line, path), "remove one");
    }
  }
  if (lookup.values.empty() || (lookup.values.size() == 1 && may_be_header(*lookup.values.begin()))) {
    throw usage_error(
        path + (lookup.values.empty() ? " is empty" : " has only one row, which may be its header"),
        "add the rows; write a table of one entry in the config itself");
  }
  // A file whose values are all empty is a list of keys, each of which maps to itself.
  for (auto& [key, value] : lookup.values) {
    if (!has_values) value = key;
  }
}

Lookup read_lookup(const Section& lookups, const std::string& name, const std::string& folder) {
  Lookup lookup;
  if (lookups.is_list(name)) {
    for (const Literal& key : lookups.literals(name)) lookup.values[key.text] = key.text;
  } else if (lookups.is_table(name)) {
    const std::optional<Section> entries = lookups.child(name, "");
    for (const std::string& key : entries->keys()) {
      entries->require(!entries->is_list(key), key, "a look-up table has one value for each key",
                       "write text or a number");
      lookup.values[key] = entries->literals(key).front().text;
    }
  } else {
    const std::string path = absolute_path(lookups.required_text(name, ""), folder);
    try {
      read_csv(path, lookup);
    } catch (const Error& error) {
      throw lookups.error(name, error.what(), error.fix());
    }
  }
  for (const auto& [key, value] : lookup.values) {
    std::string entry;
    put_strings(entry, {key, value});
    lookup.digest += checksum(entry);
  }
  return lookup;
}

}  // namespace

RuleContext read_rule_context(const Section& root, const std::string& folder) {
  RuleContext context;
  if (const auto variables = root.child("variables", R"({ region = "EU" })")) {
    for (const std::string& name : variables->keys()) {
      try {
        context.variables.emplace(name, variables->literals(name));
      } catch (const UnsetVariable& error) {
        context.variables.emplace(name, error);
      }
    }
  }
  if (const auto lookups = root.child("lookup", R"({ regions = "regions.csv" })")) {
    for (const std::string& name : lookups->keys()) {
      context.lookups[name] = read_lookup(*lookups, name, folder);
    }
  }
  return context;
}

}  // namespace tandem
