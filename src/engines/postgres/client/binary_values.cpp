#include "engines/postgres/client/binary_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <optional>

#include "base/bytes.h"

namespace tandem::postgres {
namespace {

struct KnownType {
  BinaryType type;
  std::string_view name;
  std::string_view receiver;
};

constexpr auto known_types = std::to_array<KnownType>({
    {BinaryType::boolean, "bool", "boolrecv"},
    {BinaryType::bytes, "bytea", "bytearecv"},
    {BinaryType::int8, "int8", "int8recv"},
    {BinaryType::int2, "int2", "int2recv"},
    {BinaryType::int4, "int4", "int4recv"},
    {BinaryType::text, "text", "textrecv"},
    {BinaryType::text, "text", "varcharrecv"},
    {BinaryType::text, "text", "bpcharrecv"},
    {BinaryType::text, "text", "json_recv"},
    {BinaryType::text, "text", "enum_recv"},
    {BinaryType::float4, "float4", "float4recv"},
    {BinaryType::float8, "float8", "float8recv"},
    {BinaryType::date, "date", "date_recv"},
    {BinaryType::time, "time", "time_recv"},
    {BinaryType::timestamp, "timestamp", "timestamp_recv"},
    {BinaryType::timestamp_with_zone, "timestamptz", "timestamptz_recv"},
    {BinaryType::numeric, "numeric", "numeric_recv"},
    {BinaryType::uuid, "uuid", "uuid_recv"},
    {BinaryType::jsonb, "jsonb", "jsonb_recv"},
});

template <typename Integer>
bool put_sized(std::string& out, std::optional<Integer> number) {
  if (!number) return false;
  std::array<char, 4 + sizeof(Integer)> bytes{0, 0, 0, sizeof(Integer)};
  for (size_t i = 0; i < sizeof(Integer); ++i) {
    bytes[bytes.size() - 1 - i] = static_cast<char>(static_cast<uint64_t>(*number) >> (8 * i));
  }
  out.append(bytes.data(), bytes.size());
  return true;
}

template <typename Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// Rounded to the nearest, as the server would.
template <typename Real, typename Bits>
std::optional<Bits> bits_of_real(std::string_view text) {
  const auto real = whole_number<Real>(text);
  return real && std::isfinite(*real) ? std::optional(std::bit_cast<Bits>(*real)) : std::nullopt;
}

bool are_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

// Parses up to nine digits. Negative if any character is not a digit.
int number_in(std::string_view digits) {
  int number = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') return -1;
    number = 10 * number + (digit - '0');
  }
  return number;
}

// YYYY-MM-DD
std::optional<int32_t> days_since_2000(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  const int year = number_in(text.substr(0, 4));
  const int month = number_in(text.substr(5, 2));
  const int day = number_in(text.substr(8, 2));
  if (std::min({year, month, day}) < 1) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  constexpr std::chrono::sys_days start = std::chrono::year(2000) / 1 / 1;
  return static_cast<int32_t>((std::chrono::sys_days(date) - start).count());
}

// HH:MM:SS, and up to six decimals
std::optional<int64_t> microseconds_of_day(std::string_view text) {
  if (text.size() < 8 || text.size() > 15 || text[2] != ':' || text[5] != ':') return std::nullopt;
  if (text.size() > 8 && (text[8] != '.' || text.size() == 9)) return std::nullopt;
  const std::string_view decimals = text.substr(std::min<size_t>(text.size(), 9));
  const int64_t hours = number_in(text.substr(0, 2));
  const int64_t minutes = number_in(text.substr(3, 2));
  const int64_t seconds = number_in(text.substr(6, 2));
  int64_t fraction = number_in(decimals);
  if (std::min({hours, minutes, seconds, fraction}) < 0 || hours > 23 || std::max(minutes, seconds) > 59) {
    return std::nullopt;
  }
  for (size_t places = decimals.size(); places < 6; ++places) fraction *= 10;
  return ((hours * 60 + minutes) * 60 + seconds) * 1'000'000 + fraction;
}

std::optional<int64_t> microseconds_since_2000(std::string_view text) {
  if (text.size() < 11 || text[10] != ' ') return std::nullopt;
  const auto days = days_since_2000(text.substr(0, 10));
  const auto time = microseconds_of_day(text.substr(11));
  return days && time ? std::optional(*days * int64_t{86'400'000'000} + *time) : std::nullopt;
}

// numeric's binary form has groups of four digits, counted from the point: 12345.6 is 1, 2345, 6000.
bool put_numeric(std::string& out, std::string_view text) {
  constexpr size_t most_letters = 1000;
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  std::string_view whole = text.substr(0, text.find('.'));
  std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (whole.empty() || text.size() > most_letters || !are_digits(whole) || !are_digits(fraction))
    return false;

  const size_t whole_groups = (whole.size() + 3) / 4;
  const size_t groups = whole_groups + (fraction.size() + 3) / 4;
  put_fixed(out, static_cast<uint32_t>(8 + 2 * groups));
  const uint64_t sign = is_negative ? 0x4000 : 0;
  put_fixed<uint64_t>(out, groups << 48 | (whole_groups - 1) << 32 | sign << 16 | fraction.size());
  for (size_t size = (whole.size() - 1) % 4 + 1; !whole.empty(); size = 4) {
    put_fixed(out, static_cast<uint16_t>(number_in(whole.substr(0, size))));
    whole.remove_prefix(size);
  }
  while (!fraction.empty()) {
    const std::string_view digits = fraction.substr(0, 4);
    int group = number_in(digits);
    for (size_t places = digits.size(); places < 4; ++places) group *= 10;
    put_fixed(out, static_cast<uint16_t>(group));
    fraction.remove_prefix(digits.size());
  }
  return true;
}

bool put_uuid(std::string& out, std::string_view text) {
  if (text.size() != 36) return false;
  put_fixed<uint32_t>(out, 16);
  for (const size_t digits : {8, 4, 4, 4}) {
    if (text[digits] != '-' || !append_unhexed(out, text.substr(0, digits))) return false;
    text.remove_prefix(digits + 1);
  }
  return append_unhexed(out, text);
}

}  // namespace

BinaryType binary_type_of(std::string_view receiver) {
  const auto* known = std::ranges::find(known_types, receiver, &KnownType::receiver);
  return known == known_types.end() ? BinaryType::none : known->type;
}

std::string_view name_of(BinaryType type) {
  const auto* known = std::ranges::find(known_types, type, &KnownType::type);
  return known == known_types.end() ? "" : known->name;
}

bool append_binary(std::string& out, BinaryType type, const Value& value) {
  if (value.is_null() || !value.is_sent()) {
    put_fixed<int32_t>(out, -1);
    return true;
  }
  if (value.is_large() || (value.form() == Value::Form::bytes) != (type == BinaryType::bytes)) return false;
  const std::string_view text = value.content();
  switch (type) {
    case BinaryType::none: break;
    case BinaryType::boolean:
      return (text == "t" || text == "f") && put_sized<uint8_t>(out, text == "t" ? 1 : 0);
    case BinaryType::int2: return put_sized(out, whole_number<int16_t>(text));
    case BinaryType::int4: return put_sized(out, whole_number<int32_t>(text));
    case BinaryType::int8: return put_sized(out, whole_number<int64_t>(text));
    case BinaryType::float4: return put_sized(out, bits_of_real<float, uint32_t>(text));
    case BinaryType::float8: return put_sized(out, bits_of_real<double, uint64_t>(text));
    case BinaryType::date: return put_sized(out, days_since_2000(text));
    case BinaryType::time: return put_sized(out, microseconds_of_day(text));
    case BinaryType::timestamp: return put_sized(out, microseconds_since_2000(text));
    case BinaryType::timestamp_with_zone:
      return text.ends_with("+00") &&
             put_sized(out, microseconds_since_2000(text.substr(0, text.size() - 3)));
    case BinaryType::numeric: return put_numeric(out, text);
    case BinaryType::uuid: return put_uuid(out, text);
    case BinaryType::jsonb:
      put_fixed(out, static_cast<uint32_t>(1 + text.size()));
      put_byte(out, 1);  // the form's version
      out.append(text);
      return true;
    case BinaryType::bytes:
    case BinaryType::text:
      put_fixed(out, static_cast<uint32_t>(text.size()));
      out.append(text);
      return true;
  }
  return false;
}

}  // namespace tandem::postgres
