#include "publish/field.h"

#include <fmt/format.h>

#include <limits>

#include "base/text.h"

namespace tandem {
namespace {

using Kind = Field::Kind;
using Decimals = EventFormat::Decimals;

int64_t modifier_of(std::string_view type, int64_t otherwise) {
  const size_t open = type.find('(');
  return open == std::string_view::npos
             ? otherwise
             : parse_integer<int64_t>(type.substr(open + 1, type.find(')') - open - 1)).value_or(otherwise);
}

Field field_of_standard(LogicalType logical, const PortableType& type) {
  const bool is_coarse = type.scale >= 0 && type.scale <= 3;
  switch (logical) {
    case LogicalType::boolean: return {.kind = Kind::boolean};
    case LogicalType::integer:
      return {.kind = Kind::integer,
              .size = type.logical == LogicalType::boolean
                          ? 8
                          : (type.size == 0 ? 64 : type.size + (type.is_unsigned ? 1 : 0))};
    case LogicalType::real: return {.kind = Kind::real, .size = type.size};
    case LogicalType::decimal:
      return {
          .kind = type.scale < 0 ? Kind::any_decimal : Kind::decimal, .size = type.size, .scale = type.scale};
    case LogicalType::bytes: return {.kind = Kind::bytes};
    case LogicalType::date: return {.kind = Kind::date};
    case LogicalType::time: return {.kind = Kind::time, .counts_milliseconds = is_coarse};
    case LogicalType::timestamp: return {.kind = Kind::timestamp, .counts_milliseconds = is_coarse};
    case LogicalType::timestamp_with_zone:
      return {.kind = Kind::zoned_timestamp, .scale = type.scale < 0 ? 6 : type.scale};
    case LogicalType::interval: return {.kind = Kind::interval};
    case LogicalType::uuid: return {.name = "io.debezium.data.Uuid"};
    case LogicalType::json: return {.name = "io.debezium.data.Json"};
    default: return {};
  }
}

// For EventDialect::has_native_types.
Field field_of_native(std::string_view type) {
  if (type.ends_with("[]") && !type.starts_with("box")) {
    Field element = field_of_native(type.substr(0, type.size() - 2));
    element.is_array = true;
    return element;
  }
  if (const auto standard = PortableType::standard(type))
    return field_of_standard(standard->logical, *standard);
  if (type == "bit(1)") return {.kind = Kind::boolean};
  if (type.starts_with("bit(") || type.starts_with("bit varying"))
    return {.kind = Kind::bits, .size = modifier_of(type, std::numeric_limits<int32_t>::max())};
  if (type.ends_with("with time zone") && (type.starts_with("time ") || type.starts_with("time(")))
    return {.kind = Kind::zoned_time};
  if (type == "money") return {.kind = Kind::money, .scale = 2};
  if (type == "oid") return {.kind = Kind::integer, .size = 64};
  if (type == "point") return {.kind = Kind::point};
  return {.name = type == "xml" ? "io.debezium.data.Xml" : ""};
}

std::string named(std::string_view name) { return fmt::format(R"(,"name":"{}","version":1)", name); }

// Returns the parts of the schema before and after its "optional" member.
std::pair<std::string, std::string> schema_of_decimal(const Field& field) {
  if (field.decimals != Decimals::precise)
    return {field.decimals == Decimals::string ? R"("string")" : R"("double")", ""};
  if (field.kind == Kind::any_decimal) {
    return {
        R"("struct","fields":[{"type":"int32","optional":false,"field":"scale"},{"type":"bytes","optional":false,"field":"value"}])",
        named("io.debezium.data.VariableScaleDecimal") + R"(,"doc":"Variable scaled decimal")"};
  }
  const std::string precision =
      field.size == 0 ? "" : fmt::format(R"(,"connect.decimal.precision":"{}")", field.size);
  return {R"("bytes")", fmt::format(R"({},"parameters":{{"scale":"{}"{}}})",
                                    named("org.apache.kafka.connect.data.Decimal"), field.scale, precision)};
}

std::pair<std::string, std::string> schema_of_element(const Field& field) {
  const bool is_coarse = field.counts_milliseconds;
  switch (field.kind) {
    case Kind::boolean: return {R"("boolean")", ""};
    case Kind::integer:
      return {field.size <= 16 ? R"("int16")" : (field.size <= 32 ? R"("int32")" : R"("int64")"), ""};
    case Kind::real: return {field.size == 32 ? R"("float")" : R"("double")", ""};
    case Kind::decimal:
    case Kind::any_decimal:
    case Kind::money: return schema_of_decimal(field);
    case Kind::bytes: return {R"("bytes")", ""};
    case Kind::bits:
      return {R"("bytes")", fmt::format(R"({},"parameters":{{"length":"{}"}})",
                                        named("io.debezium.data.Bits"), field.size)};
    case Kind::date: return {R"("int32")", named("io.debezium.time.Date")};
    case Kind::time:
      return {is_coarse ? R"("int32")" : R"("int64")",
              named(is_coarse ? "io.debezium.time.Time" : "io.debezium.time.MicroTime")};
    case Kind::zoned_time: return {R"("string")", named("io.debezium.time.ZonedTime")};
    case Kind::timestamp:
      return {R"("int64")",
              named(is_coarse ? "io.debezium.time.Timestamp" : "io.debezium.time.MicroTimestamp")};
    case Kind::zoned_timestamp: return {R"("string")", named("io.debezium.time.ZonedTimestamp")};
    case Kind::interval: return {R"("int64")", named("io.debezium.time.MicroDuration")};
    case Kind::point:
      return {
          R"("struct","fields":[{"type":"double","optional":false,"field":"x"},{"type":"double","optional":false,"field":"y"},)"
          R"({"type":"bytes","optional":true,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"}])",
          named("io.debezium.data.geometry.Point") + R"x(,"doc":"Geometry (POINT)")x"};
    case Kind::text: break;
  }
  return {R"("string")", field.name.empty() ? "" : named(field.name)};
}

}  // namespace

Field Field::of(const Column& column, const PortableType& type, const EventDialect& dialect,
                const EventFormat& format) {
  Field field = field_of_standard(column.type, type);
  if (column.type == LogicalType::other && dialect.has_native_types)
    field = field_of_native(column.native_type);
  if (column.type == LogicalType::dynamic) {
    const bool is_plain = type.logical == LogicalType::integer || type.logical == LogicalType::real ||
                          type.logical == LogicalType::bytes;
    field = field_of_standard(is_plain ? type.logical : LogicalType::text, {});
    field.is_loose = true;
  }
  if (field.kind == Kind::time && dialect.has_long_times) field.counts_milliseconds = false;
  field.may_have_type_marks = type.is_parsed;
  field.decimals = format.decimals;
  field.has_schema = format.has_schemas;
  return field;
}

bool Field::is_array_without_placeholder(const Column& column) {
  return column.native_type.ends_with("[]") && !field_of_native(column.native_type).has_placeholder();
}

std::string Field::schema(bool is_optional) const {
  const auto [type, rest] = schema_of_element(*this);
  if (!is_array) return fmt::format(R"("type":{},"optional":{}{})", type, is_optional, rest);
  return fmt::format(R"("type":"array","items":{{"type":{},"optional":true{}}},"optional":{})", type, rest,
                     is_optional);
}

}  // namespace tandem
