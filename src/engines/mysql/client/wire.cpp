#include "engines/mysql/client/wire.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "base/tree.h"
#include "engines/mysql/client/json.h"
#include "model/typed_json.h"

namespace tandem::mysql {
namespace {

void append_real(std::string& out, double real) {
  constexpr int most_plain_places = 15;
  std::array<char, 400> text{};
  const auto print = [&](std::chars_format format) {
    return std::string(text.data(), std::to_chars(text.begin(), text.end(), real, format).ptr);
  };
  const std::string scientific = print(std::chars_format::scientific);
  const size_t e = scientific.find('e');
  const int exponent = parse_integer<int>(scientific.substr(e + (scientific[e + 1] == '+' ? 2 : 1))).value();
  const std::string plain = print(std::chars_format::fixed);
  const bool has_fraction = plain.find('.') != std::string::npos;
  if (exponent >= -most_plain_places && (exponent < most_plain_places || has_fraction)) {
    out += plain + (has_fraction ? "" : ".0");
  } else {
    out += fmt::format("{}e{}", scientific.substr(0, e), exponent);
  }
}

void append_json_string(std::string& out, std::string_view text) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  out += '"';
  for (const char letter : text) {
    if (const size_t known = special.find(letter); known != std::string_view::npos) {
      out += {'\\', letters[known]};
    } else if (static_cast<uint8_t>(letter) < 0x20) {
      out += fmt::format("\\u{:04x}", letter);
    } else {
      out += letter;
    }
  }
  out += '"';
}

// As the server prints it in a JSON string: 76 characters to a line.
void append_base64_lines(std::string& out, std::string_view bytes) {
  constexpr size_t line_bytes = 57;
  for (size_t at = 0; at < bytes.size(); at += line_bytes)
    append_base64(out += at == 0 ? "" : "\\n", bytes.substr(at, line_bytes));
}

// A value of one of SQL's types, inside a document.
void append_opaque(std::string& out, ByteReader& in) {
  const uint8_t type = in.byte();
  ByteReader value(in.string(), "a JSON value in the binary log");
  if (type == 7) out += sql_type_mark;
  if (type == 246 || (type >= 10 && type <= 12) || type == 7 ||
      can_be_marked(fmt::format("\"base64:type{}:", type))) {
    out += sql_type_mark;
  }
  if (type == 246) {
    const uint8_t digits = value.byte();
    return append_decimal(out, value, digits, value.byte());
  }
  out += '"';
  if (type == 11) {
    append_packed_time(out, static_cast<int64_t>(read_little(value, 8)));
  } else if (type == 7 || type == 10 || type == 12) {
    append_packed_datetime(out, static_cast<int64_t>(read_little(value, 8)));
    if (type == 10) out.erase(out.rfind(' '));
  } else {
    append_base64_lines(out += fmt::format("base64:type{}:", type), value.rest());
  }
  out += '"';
}

void append_json_value(std::string& out, uint8_t type, std::string_view stored, int depth);

// An object or array. Its entries hold offsets from its start or, for small values, the values themselves.
void append_container(std::string& out, uint8_t type, std::string_view stored, int depth) {
  const bool is_object = type < 2;
  const size_t offset_bytes = type % 2 == 0 ? 2 : 4;
  ByteReader keys(stored, "a JSON value in the binary log");
  if (depth > deepest_tree + 1) keys.fail("it is nested too deeply");
  const uint64_t count = read_little(keys, offset_bytes);
  keys.bytes(offset_bytes);
  const auto from = [&](uint64_t offset) {
    if (offset == 0 || offset > stored.size()) keys.fail("an offset is out of range");
    return stored.substr(offset);
  };
  ByteReader values = keys;
  if (is_object) values.bytes(count * (offset_bytes + 2));
  // In damaged input, entries that point to the same value could make a few bytes expand without limit.
  constexpr size_t most_letters_for_byte = 100;
  const size_t most_size = out.size() + most_letters_for_byte * stored.size();
  out += is_object ? '{' : '[';
  for (uint64_t item = 0; item < count; ++item) {
    if (out.size() > most_size) keys.fail("its values overlap");
    if (item > 0) out += ", ";
    if (is_object) {
      const std::string_view key = from(read_little(keys, offset_bytes));
      append_json_string(out, key.substr(0, read_little(keys, 2)));
      out += ": ";
    }
    const uint8_t item_type = values.byte();
    const bool is_inline = item_type >= 4 && item_type <= (offset_bytes == 2 ? 6 : 8);
    append_json_value(out, item_type,
                      is_inline ? values.bytes(offset_bytes) : from(read_little(values, offset_bytes)),
                      depth + 1);
  }
  out += is_object ? '}' : ']';
}

void append_json_value(std::string& out, uint8_t type, std::string_view stored, int depth) {
  ByteReader in(stored, "a JSON value in the binary log");
  constexpr std::array<std::string_view, 3> literals = {"null", "true", "false"};
  if (type < 4) return append_container(out, type, stored, depth);
  switch (type) {
    case 4: {
      const uint8_t literal = in.byte();
      if (literal >= literals.size()) in.fail("its literal is unknown");
      out += literals.at(literal);
      break;
    }
    case 5: out += std::to_string(static_cast<int16_t>(read_little(in, 2))); break;
    case 7: out += std::to_string(static_cast<int32_t>(read_little(in, 4))); break;
    case 9: out += std::to_string(static_cast<int64_t>(read_little(in, 8))); break;
    case 6:
    case 8:
    case 10: out += std::to_string(read_little(in, size_t{1} << (type / 2 - 2))); break;
    case 11: {
      const auto real = std::bit_cast<double>(read_little(in, 8));
      if (!std::isfinite(real)) in.fail("a number is not finite");
      return append_real(out, real);
    }
    case 12: return append_json_string(out, in.string());
    case 15: return append_opaque(out, in);
    default: in.fail("its type is unknown");
  }
}

}  // namespace

// Groups of nine digits, with shorter ones at both ends. The first bit is set for a number that is not
// negative, and a negative one has all its bits flipped.
void append_decimal(std::string& out, ByteReader& in, unsigned digits, unsigned scale) {
  constexpr std::array<size_t, 10> bytes_for = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  if (scale > digits || in.at_end()) in.fail("a decimal has no digits");
  const bool is_negative = (in.rest().front() & 0x80) == 0;
  std::string all;
  const auto read_group = [&](unsigned count) {
    if (count == 0) return;
    const size_t bits = 8 * bytes_for.at(count);
    uint64_t group = read_big(in, bits / 8);
    if (all.empty()) group ^= uint64_t{1} << (bits - 1);
    if (is_negative) group ^= (uint64_t{1} << bits) - 1;
    all.append(count, '0');
    for (size_t at = all.size(); at > all.size() - count; group /= 10) {
      all[--at] = static_cast<char>('0' + group % 10);
    }
  };
  const unsigned whole = digits - scale;
  read_group(whole % 9);
  for (unsigned group = 0; group < whole / 9 + scale / 9; ++group) read_group(9);
  read_group(scale % 9);
  const size_t first = all.find_first_not_of('0');
  if (is_negative && first != std::string::npos) out += '-';
  out += first < whole ? std::string_view(all).substr(first, whole - first) : "0";
  if (scale > 0) out.append(".").append(all, whole);
}

void append_packed_datetime(std::string& out, int64_t packed) {
  const int64_t fields = packed >> 24;
  const int64_t months = fields >> 22;
  fmt::format_to(std::back_inserter(out), "{:04}-{:02}-{:02} ", months / 13, months % 13,
                 (fields >> 17) & 31);
  append_packed_time(out, packed & ((int64_t{1} << 41) - 1));
}

void append_packed_time(std::string& out, int64_t packed) {
  if (packed < 0) out += '-';
  packed = std::abs(std::max(packed, -std::numeric_limits<int64_t>::max()));
  fmt::format_to(std::back_inserter(out), "{:02}:{:02}:{:02}.{:06}", packed >> 36, (packed >> 30) & 63,
                 (packed >> 24) & 63, packed & 0xffffff);
}

// A JSON column that was given no value holds no bytes, which the server reads as JSON null.
void append_json(std::string& out, std::string_view stored) {
  if (stored.empty()) {
    out += "null";
  } else {
    append_json_value(out, static_cast<uint8_t>(stored.front()), stored.substr(1), 0);
  }
}

}  // namespace tandem::mysql
