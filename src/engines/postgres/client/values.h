#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engines/postgres/client/binary_values.h"
#include "model/table_schema.h"
#include "model/value.h"

// Converts between PostgreSQL's text format, under Connection's fixed settings, and the model's values.
namespace tandem::postgres {

// For a base type's oid.
LogicalType logical_type_of(int64_t type_oid);

// The value points into `text`, or into `storage` if it had to be decoded.
Value decode_value(LogicalType type, std::string_view text, std::string& storage);

// Appends `value` as the type's input function reads it. The value must be sent and not NULL.
void append_input(std::string& out, const Value& value);

// Appends one line of COPY's text format. If `send` is given, `out` is flushed to it and emptied between the
// parts of a large value, so that the value is never buffered whole.
void append_copy_line(std::string& out, Row row, const std::function<void(std::string_view)>& send = {});

class CopyLineDecoder {
 public:
  explicit CopyLineDecoder(const TableSchema& table);
  // The row points into `line` and into this decoder.
  Row decode(std::string_view line);

 private:
  const TableSchema& table_;
  std::vector<Value> values_;
  std::vector<std::string> unescaped_;
  std::vector<std::string> decoded_;
};

// A one-dimensional array in binary form, which needs no escaping.
class ArrayParameter {
 public:
  explicit ArrayParameter(size_t elements, BinaryType type = BinaryType::text);
  // A value that was not sent becomes NULL. False if it has no binary form; a text[] takes any.
  bool add(const Value& value);
  std::string take() { return std::move(bytes_); }

 private:
  BinaryType type_;
  std::string bytes_;
};

// One message of a binary COPY, without the header that the first begins with. Empty for the trailer.
std::string_view binary_copy_row(std::string_view data);

}  // namespace tandem::postgres
