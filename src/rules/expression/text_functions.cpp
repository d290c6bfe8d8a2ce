#include "rules/expression/text_functions.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

namespace tandem {
namespace {

using Values = std::span<const Datum>;
using enum LogicalType;

// Bytes that are not UTF-8 stay as they are.
Computation recased(utf8proc_int32_t (*recase)(utf8proc_int32_t)) {
  return [recase](Values values, Arena& arena) {
    std::string result;
    for (std::string_view rest = values[0].text; !rest.empty();) {
      utf8proc_int32_t letter = 0;
      const auto size = utf8proc_iterate(static_cast<const uint8_t*>(static_cast<const void*>(rest.data())),
                                         std::ssize(rest), &letter);
      std::array<uint8_t, 4> bytes = {static_cast<uint8_t>(rest[0])};
      // Unicode gives the sharp s no single capital, though utf8proc does.
      constexpr utf8proc_int32_t sharp_s = 0xdf;
      const auto written =
          size < 1 ? 1 : utf8proc_encode_char(letter == sharp_s ? letter : recase(letter), bytes.data());
      result.append(bytes.begin(), bytes.begin() + written);
      rest.remove_prefix(std::max<ptrdiff_t>(size, 1));
    }
    return Datum::of_text(arena.copy(result));
  };
}

Computation trimmed(bool at_start, bool at_end) {
  return [=](Values values, Arena&) {
    const std::string_view letters = values.size() > 1 ? values[1].text : " ";
    std::string_view kept = values[0].text;
    for (std::string_view rest = letters; !rest.empty();) {
      const std::string_view letter = first_characters(rest, 1);
      const size_t size = kept.size();
      if (at_start && kept.starts_with(letter)) kept.remove_prefix(letter.size());
      if (at_end && kept.ends_with(letter)) kept.remove_suffix(letter.size());
      rest = kept.size() < size ? letters : rest.substr(letter.size());
    }
    return Datum::of_text(kept);
  };
}

int64_t length_of(std::string_view letters) { return static_cast<int64_t>(character_count(letters)); }

int64_t bounded(const Datum& count) { return std::clamp<int64_t>(count.number, -(1LL << 40), 1LL << 40); }

std::string_view without_first(std::string_view letters, int64_t count) {
  return letters.substr(first_characters(letters, count).size());
}

Datum substring(Values values, Arena& /*arena*/) {
  const int64_t skipped = bounded(values[1]) - 1;
  const std::string_view rest = without_first(values[0].text, skipped);
  if (values.size() == 2) return Datum::of_text(rest);
  if (values[2].number < 0) throw evaluation_error("a substring cannot have a negative length");
  return Datum::of_text(first_characters(rest, bounded(values[2]) + std::min<int64_t>(skipped, 0)));
}

Datum left(Values values, Arena& /*arena*/) {
  const int64_t count = bounded(values[1]);
  return Datum::of_text(
      first_characters(values[0].text, count < 0 ? length_of(values[0].text) + count : count));
}

Datum right(Values values, Arena& /*arena*/) {
  const int64_t count = bounded(values[1]);
  return Datum::of_text(
      without_first(values[0].text, count < 0 ? -count : length_of(values[0].text) - count));
}

Datum position(Values values, Arena& /*arena*/) {
  const size_t found = values[0].text.find(values[1].text);
  return Datum::of_integer(found == std::string_view::npos ? 0
                                                           : length_of(values[0].text.substr(0, found)) + 1);
}

std::vector<std::string_view> parts_of(std::string_view whole, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (size_t end = whole.find(separator); end != std::string_view::npos && !separator.empty();
       end = whole.find(separator)) {
    parts.push_back(whole.substr(0, end));
    whole.remove_prefix(end + separator.size());
  }
  parts.push_back(whole);
  return parts;
}

Datum replace(Values values, Arena& arena) {
  return Datum::of_text(
      arena.copy(fmt::format("{}", fmt::join(parts_of(values[0].text, values[1].text), values[2].text))));
}

Datum split_part(Values values, Arena& /*arena*/) {
  if (values[2].number == 0) throw evaluation_error("split_part counts from 1");
  const std::vector<std::string_view> parts = parts_of(values[0].text, values[1].text);
  const int64_t at = values[2].number < 0 ? std::ssize(parts) + values[2].number : values[2].number - 1;
  return Datum::of_text(at >= 0 && at < std::ssize(parts) ? parts[at] : "");
}

Computation padded(bool at_start) {
  return [at_start](Values values, Arena& arena) {
    if (values[1].number > static_cast<int64_t>(mebibyte)) {
      throw evaluation_error("text cannot be padded to more than 1 MB");
    }
    const std::string_view kept = first_characters(values[0].text, values[1].number);
    const std::string_view fill = values.size() > 2 ? values[2].text : " ";
    std::string padding;
    for (int64_t left = bounded(values[1]) - length_of(kept); left > 0 && length_of(fill) > 0;
         left -= length_of(fill)) {
      padding += first_characters(fill, left);
    }
    return Datum::of_text(arena.copy(at_start ? padding.append(kept) : padding.insert(0, kept)));
  };
}

Term concatenate(const std::string& name, std::vector<Term> terms, const Environment& /*environment*/) {
  const bool has_separator = name == "concat_ws";
  return {SqlType(), [terms = std::move(terms), has_separator](const Scope& scope) {
            std::vector<std::string_view> parts;
            const Datum separator = has_separator ? terms[0].evaluate(scope) : Datum::of_text("");
            for (size_t at = has_separator ? 1 : 0; at < terms.size(); ++at) {
              const Datum part = terms[at].evaluate(scope);
              if (!part.is_null()) {
                parts.push_back(
                    part.as_text(scope.arena).substr(0, part.kind == boolean ? 1 : std::string_view::npos));
              }
            }
            if (separator.is_null()) return separator;
            return Datum::of_text(
                scope.arena.copy(fmt::format("{}", fmt::join(parts, separator.as_text(scope.arena)))));
          }};
}

std::shared_ptr<const RE2> compile(const std::string& expression, bool ignores_case) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_dot_nl(true);
  options.set_case_sensitive(!ignores_case);
  auto compiled = std::make_shared<const RE2>(expression, options);
  if (!compiled->ok()) throw usage_error("a pattern is not valid: " + compiled->error());
  return compiled;
}

std::string expression_for_like(std::string_view pattern) {
  std::string expression = "^";
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '%' || pattern[at] == '_') {
      expression += pattern[at] == '%' ? R"(\C*)" : ".";
      continue;
    }
    if (pattern[at] == '\\' && ++at == pattern.size()) {
      throw usage_error("a LIKE pattern cannot end with a backslash");
    }
    expression += RE2::QuoteMeta(re2::StringPiece(&pattern[at], 1));
  }
  return expression + '$';
}

Term regexp_replace(const std::string& name, std::vector<Term> terms, const Environment& /*environment*/) {
  const std::string flags = terms.size() > 3 ? terms[3].constant_text("the flags") : "";
  if (flags.find_first_not_of("gi") != std::string::npos) {
    throw usage_error("regexp_replace has the flags g and i");
  }
  const auto pattern = compile(terms[1].constant_text("a pattern"), flags.find('i') != std::string::npos);
  const std::string rewrite = terms[2].constant_text("a replacement");
  if (std::string problem; !pattern->CheckRewriteString(rewrite, &problem)) throw usage_error(problem);
  return strict(
      {}, {require_type(terms[0], text, name)},
      [pattern, rewrite, is_global = flags.find('g') != std::string::npos](Values values, Arena& arena) {
        std::string result(values[0].text);
        if (is_global) RE2::GlobalReplace(&result, *pattern, rewrite);
        if (!is_global) RE2::Replace(&result, *pattern, rewrite);
        return Datum::of_text(arena.copy(result));
      });
}

Term length(const std::string& name, std::vector<Term> terms, const Environment& /*environment*/) {
  const bool may_be_bytes = terms[0].type.logical == bytes || terms[0].type.is_dynamic();
  return strict(SqlType::plain(integer), {may_be_bytes ? terms[0] : require_type(terms[0], text, name)},
                [counts_bytes = name == "octet_length"](Values values, Arena& arena) {
                  if (values[0].kind == bytes) return Datum::of_integer(std::ssize(values[0].text));
                  const std::string_view letters = values[0].as_text(arena);
                  return Datum::of_integer(counts_bytes ? std::ssize(letters) : length_of(letters));
                });
}

}  // namespace

Term bind_match(const std::string& sign, const Term& text, const Term& pattern) {
  const std::string written = pattern.constant_text("a pattern");
  const auto expression =
      compile(sign.starts_with("~~") ? expression_for_like(written) : written, sign.ends_with('*'));
  return strict(SqlType::plain(boolean), {require_type(text, LogicalType::text, "a pattern")},
                [expression](Values values, Arena&) {
                  return Datum::of_flag(RE2::PartialMatch(
                      re2::StringPiece(values[0].text.data(), values[0].text.size()), *expression));
                });
}

Functions text_functions() {
  constexpr size_t most_parts = 100;
  const auto starts_with = [](Values values, Arena&) {
    return Datum::of_flag(values[0].text.starts_with(values[1].text));
  };
  return {{"lower", typed_function(text, {text}, 1, recased(utf8proc_tolower))},
          {"upper", typed_function(text, {text}, 1, recased(utf8proc_toupper))},
          {"btrim", typed_function(text, {text, text}, 1, trimmed(true, true))},
          {"ltrim", typed_function(text, {text, text}, 1, trimmed(true, false))},
          {"rtrim", typed_function(text, {text, text}, 1, trimmed(false, true))},
          {"substr", typed_function(text, {text, integer, integer}, 2, substring)},
          {"substring", typed_function(text, {text, integer, integer}, 2, substring)},
          {"left", typed_function(text, {text, integer}, 2, left)},
          {"right", typed_function(text, {text, integer}, 2, right)},
          {"lpad", typed_function(text, {text, integer, text}, 2, padded(true))},
          {"rpad", typed_function(text, {text, integer, text}, 2, padded(false))},
          {"position", typed_function(integer, {text, text}, 2, position)},
          {"strpos", typed_function(integer, {text, text}, 2, position)},
          {"starts_with", typed_function(boolean, {text, text}, 2, starts_with)},
          {"replace", typed_function(text, {text, text, text}, 3, replace)},
          {"split_part", typed_function(text, {text, text, integer}, 3, split_part)},
          {"regexp_replace", {3, 4, regexp_replace}},
          {"concat", {1, most_parts, concatenate}},
          {"concat_ws", {2, most_parts, concatenate}},
          {"length", {1, 1, length}},
          {"char_length", {1, 1, length}},
          {"octet_length", {1, 1, length}}};
}

}  // namespace tandem
