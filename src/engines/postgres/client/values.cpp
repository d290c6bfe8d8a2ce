#include "engines/postgres/client/values.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

constexpr uint32_t text_oid = 25;

std::string_view unescape(std::string_view field, std::string& storage) {
  constexpr std::string_view letters = "bfnrtv";
  constexpr std::string_view meanings = "\b\f\n\r\t\v";
  size_t backslash = field.find('\\');
  if (backslash == std::string_view::npos) return field;
  storage.clear();
  for (; backslash != std::string_view::npos; backslash = field.find('\\')) {
    TANDEM_ASSERT(backslash + 1 < field.size());
    const size_t known = letters.find(field[backslash + 1]);
    storage.append(field.substr(0, backslash));
    storage += known == std::string_view::npos ? field[backslash + 1] : meanings[known];
    field.remove_prefix(backslash + 2);
  }
  return storage.append(field);
}

void append_escaped(std::string& out, std::string_view text) {
  const auto is_special = [](char letter) {
    return letter == '\\' || letter == '\t' || letter == '\n' || letter == '\r';
  };
  for (const auto* next = text.begin(); next != text.end(); ++next) {
    const auto* special = std::find_if(next, text.end(), is_special);
    out.append(next, special - next);
    if (special == text.end()) return;
    out += '\\';
    switch (*special) {
      case '\t': out += 't'; break;
      case '\n': out += 'n'; break;
      case '\r': out += 'r'; break;
      default: out += '\\';
    }
    next = special;
  }
}

}  // namespace

LogicalType logical_type_of(int64_t type_oid) {
  switch (type_oid) {
    case 16: return LogicalType::boolean;
    case 17: return LogicalType::bytes;
    case 20:
    case 21:
    case 23: return LogicalType::integer;
    case 19:
    case text_oid:
    case 1042:
    case 1043: return LogicalType::text;
    case 114:
    case 3802: return LogicalType::json;
    case 700:
    case 701: return LogicalType::real;
    case 1082: return LogicalType::date;
    case 1083: return LogicalType::time;
    case 1114: return LogicalType::timestamp;
    case 1184: return LogicalType::timestamp_with_zone;
    case 1186: return LogicalType::interval;
    case 1700: return LogicalType::decimal;
    case 2950: return LogicalType::uuid;
    default: return LogicalType::other;
  }
}

Value decode_value(LogicalType type, std::string_view text, std::string& storage) {
  if (type == LogicalType::integer) return {Value::Form::integer, text};
  if (type == LogicalType::real) return {Value::Form::real, text};
  if (type != LogicalType::bytes) return {Value::Form::text, text};
  storage.clear();
  if (!text.starts_with("\\x") || !append_unhexed(storage, text.substr(2))) {
    throw operator_error("PostgreSQL sent a bytea that is not in hex, though the connection asked for that",
                         "connect without a pooler, or anything else that changes a session's settings");
  }
  return {Value::Form::bytes, storage};
}

void append_input(std::string& out, const Value& value) {
  if (value.form() == Value::Form::bytes) {
    out += "\\x";
    append_hex(out, value.content());
  } else {
    out += value.content();
  }
}

void append_copy_line(std::string& out, Row row, const std::function<void(std::string_view)>& send) {
  for (const Value& value : row) {
    TANDEM_ASSERT(value.is_sent());
    if (value.is_null()) out += "\\N";
    if (value.form() == Value::Form::bytes) out += "\\\\x";
    for (std::string_view rest = value.content(); !rest.empty();) {
      const std::string_view part = rest.substr(0, large_value_bytes);
      rest.remove_prefix(part.size());
      if (value.form() == Value::Form::bytes) {
        append_hex(out, part);
      } else {
        append_escaped(out, part);
      }
      if (!rest.empty() && send) send(std::exchange(out, {}));
    }
    out += '\t';
  }
  out.back() = '\n';
}

CopyLineDecoder::CopyLineDecoder(const TableSchema& table)
    : table_(table), values_(table.columns.size()), unescaped_(values_.size()), decoded_(values_.size()) {}

Row CopyLineDecoder::decode(std::string_view line) {
  for (size_t column = 0; column < values_.size(); ++column) {
    const size_t end = column + 1 == values_.size() ? line.size() - 1 : line.find('\t');
    TANDEM_ASSERT(end < line.size());
    const std::string_view field = line.substr(0, end);
    line.remove_prefix(end + 1);
    const LogicalType type = table_.columns[column].type;
    if (field == "\\N") {
      values_[column] = Value::null();
    } else {
      // In a bytea only the leading backslash is escaped. Skipping it saves copying a value that may be
      // large.
      values_[column] = decode_value(
          type, type == LogicalType::bytes ? field.substr(1) : unescape(field, unescaped_[column]),
          decoded_[column]);
    }
  }
  return values_;
}

std::string_view binary_copy_row(std::string_view data) {
  ByteReader in(data, "a binary COPY from PostgreSQL");
  if (data.starts_with(copy_signature)) {
    in.bytes(copy_signature.size() + 4);
    in.bytes(in.fixed<uint32_t>());
  }
  return in.rest() == "\xff\xff" ? std::string_view() : in.rest();
}

ArrayParameter::ArrayParameter(size_t elements, BinaryType type) : type_(type) {
  // Dimensions, whether there may be NULLs, element type, length and lower bound.
  for (const uint32_t field : {1U, 1U, static_cast<uint32_t>(type), static_cast<uint32_t>(elements), 1U}) {
    put_fixed(bytes_, field);
  }
}

bool ArrayParameter::add(const Value& value) {
  if (type_ != BinaryType::text || value.is_null() || !value.is_sent())
    return append_binary(bytes_, type_, value);
  const size_t size = value.content().size();
  put_fixed(bytes_, static_cast<uint32_t>(value.form() == Value::Form::bytes ? 2 + 2 * size : size));
  append_input(bytes_, value);
  return true;
}

}  // namespace tandem::postgres
