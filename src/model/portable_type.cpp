#include "model/portable_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace tandem {
namespace {

struct Standard {
  LogicalType logical;
  // A modifier goes between `name` and `suffix`: "time(3) without time zone".
  std::string_view name;
  std::string_view suffix = {};
  int64_t bits = 0;
};

constexpr auto standards =
    std::to_array<Standard>({{LogicalType::text, "text"},
                             {LogicalType::text, "character varying"},
                             {LogicalType::text, "character"},
                             {LogicalType::boolean, "boolean"},
                             {LogicalType::integer, "smallint", "", 16},
                             {LogicalType::integer, "integer", "", 32},
                             {LogicalType::integer, "bigint", "", 64},
                             {LogicalType::real, "real", "", 32},
                             {LogicalType::real, "double precision", "", 64},
                             {LogicalType::decimal, "numeric"},
                             {LogicalType::bytes, "bytea"},
                             {LogicalType::date, "date"},
                             {LogicalType::time, "time", " without time zone"},
                             {LogicalType::timestamp, "timestamp", " without time zone"},
                             {LogicalType::timestamp_with_zone, "timestamp", " with time zone"},
                             {LogicalType::interval, "interval"},
                             {LogicalType::uuid, "uuid"},
                             {LogicalType::json, "json"},
                             {LogicalType::json, "jsonb"}});

}  // namespace

std::optional<PortableType> PortableType::standard(std::string_view name) {
  const size_t open = std::min(name.find('('), name.size());
  const size_t close = std::min(name.find(')', open), name.size());
  const std::string bare =
      std::string(name.substr(0, open)).append(name.substr(std::min(close + 1, name.size())));
  const auto* known = std::ranges::find(
      standards, bare, [](const Standard& one) { return std::string(one.name).append(one.suffix); });
  if (known == standards.end()) return std::nullopt;
  PortableType type{.logical = known->logical, .size = known->bits, .is_fixed = bare == "character"};
  if (open == name.size()) return type;
  const std::vector<std::string_view> modifiers = split(name.substr(open + 1, close - open - 1), ',');
  const auto modifier = [&](size_t place) {
    return place < modifiers.size() ? parse_integer<int64_t>(trim(modifiers[place])).value_or(0) : 0;
  };
  if (type.logical == LogicalType::text || type.logical == LogicalType::decimal) type.size = modifier(0);
  if (type.logical != LogicalType::text) type.scale = modifier(type.logical == LogicalType::decimal ? 1 : 0);
  // A negative scale rounds to tens, hundreds and so on, which allows that many more whole digits.
  if (type.logical == LogicalType::decimal && type.scale < 0) type.size -= std::exchange(type.scale, 0);
  return type;
}

std::string PortableType::standard_name() const {
  if (logical == LogicalType::text && size > 0) return fmt::format("character varying({})", size);
  if (logical == LogicalType::decimal && size > 0 && scale >= 0) {
    return fmt::format("numeric({},{})", size, scale);
  }
  if (logical == LogicalType::json && is_parsed) return "jsonb";
  const int64_t bits = size == 0 ? 64 : size + (is_unsigned && logical == LogicalType::integer ? 1 : 0);
  const auto* known = std::ranges::find_if(standards, [&](const Standard& one) {
    return one.logical == logical && (one.bits == 0 || one.bits >= bits);
  });
  if (known == standards.end()) return "text";
  return fmt::format("{}{}{}", known->name,
                     known->suffix.empty() || scale < 0 ? "" : fmt::format("({})", scale), known->suffix);
}

std::string PortableType::encode() const {
  std::string out;
  for (const int64_t field :
       {static_cast<int64_t>(logical), static_cast<int64_t>(reach), size, scale, most_bytes}) {
    put_fixed(out, field);
  }
  for (const bool flag : {is_unsigned, is_fixed, is_parsed}) put_byte(out, flag ? 1 : 0);
  return out;
}

PortableType PortableType::decode(std::string_view encoded) {
  ByteReader in(encoded, "a type");
  return {static_cast<LogicalType>(in.fixed<int64_t>()),
          static_cast<Reach>(in.fixed<int64_t>()),
          in.fixed<int64_t>(),
          in.fixed<int64_t>(),
          in.fixed<int64_t>(),
          in.byte() != 0,
          in.byte() != 0,
          in.byte() != 0};
}

}  // namespace tandem
