#pragma once

#include <string>
#include <string_view>

#include "connector/engine.h"
#include "model/portable_type.h"
#include "model/settings/event_format.h"
#include "model/value.h"

namespace tandem {

// How the values of one column are written in an event, as Debezium does by default.
struct Field {
  enum class Kind : uint8_t {
    text,
    boolean,
    integer,
    real,
    decimal,
    any_decimal,
    money,
    bytes,
    bits,
    date,
    time,
    zoned_time,
    timestamp,
    zoned_timestamp,
    interval,
    point,
  };

  // `type` is what the source's engine makes of the column.
  static Field of(const Column& column, const PortableType& type, const EventDialect& dialect,
                  const EventFormat& format);

  static bool is_array_without_placeholder(const Column& column);

  // The JSON members of the field's schema, except its name.
  std::string schema(bool is_optional) const;
  // `value` must be sent and not NULL. Returns false if an event cannot hold it.
  bool append(std::string& out, const Value& value) const;
  // Whether consumers know a placeholder of this type, for a large value that has not changed and is not in
  // the log.
  bool has_placeholder() const {
    return kind == Kind::text || kind == Kind::bytes || kind == Kind::bits || kind == Kind::integer;
  }
  void append_unavailable(std::string& out) const;

  Kind kind = Kind::text;
  bool is_array = false;
  // Each value has a type of its own, which must fit `kind` only if events have schemas.
  bool is_loose = false;
  bool has_schema = false;
  bool may_have_type_marks = false;
  // For a time or a timestamp: counted in milliseconds rather than microseconds.
  bool counts_milliseconds = false;
  // The bits of a number or of a bit string, or the digits of a decimal.
  int64_t size = 0;
  int64_t scale = 0;
  EventFormat::Decimals decimals = EventFormat::Decimals::precise;
  // The schema's name, such as "io.debezium.data.Uuid", for a kind that has several.
  std::string_view name;
};

}  // namespace tandem
