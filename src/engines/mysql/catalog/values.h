#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engines/mysql/catalog/table.h"
#include "engines/mysql/client/charset.h"
#include "model/owned_row.h"
#include "model/placement.h"

namespace tandem::mysql {

// Converts between one column's values and the model's. Text with no exact Unicode form travels as bytes.
class Codec {
 public:
  Codec(const CharsetLookup& charsets, const std::string& column, Type type);
  Codec(Connection& connection, const std::string& column, Type type)
      : Codec(charsets_of(connection), column, std::move(type)) {}

  const Type& type() const { return type_; }
  // Quoted.
  const std::string& name() const { return name_; }
  // SQL that selects the value exactly.
  std::string term() const;

  // The results of these three view their input or `storage`. This one takes what term() has selected.
  Value decode(std::string_view selected, std::string& storage) const;
  // Takes a string's bytes as the server stores them.
  Value decode_string(std::string_view stored, std::string& storage) const;
  Value decode_real(double real, std::string& storage) const;
  // Stands for an ENUM's value 0, which a lenient server stores in place of an unknown label.
  Value invalid_label() const;
  bool is_invalid_label(const Value& value) const {
    return type_.kind == Type::Kind::enumeration && value == invalid_label();
  }

  // Throws a `rejected` error if the column is numeric and the value is not a number.
  void append_literal(std::string& out, const Value& value) const;
  // The value as a parameter of a prepared statement, if it means the same there as its literal does.
  std::optional<Value> as_parameter(const Value& value) const;
  // An SQL condition that matches exactly this value, whatever the collation.
  void append_is_exactly(std::string& out, const Value& value) const;
  // An SQL condition that an index can serve. It follows the collation, so 'a' may match 'A'.
  std::string equals(const Value& value) const;

 private:
  std::string name_;
  Type type_;
  const Charset* charset_ = nullptr;
  Value::Form number_form_;
  bool has_empty_label_;
};

// Without the zeros that end a fraction of a second.
std::string_view trim_fraction(std::string_view time);

// Selects some of a table's columns as rows.
class RowReader {
 public:
  // Throws if `table` lacks one of `columns`.
  RowReader(Connection& connection, const Table& table, const std::vector<Column>& columns);

  const Codec& codec(size_t column) const { return codecs_[column]; }
  // `rest` is the SQL after the table's name. A row is valid only during its call of `take`.
  void read(const std::string& rest, const std::function<void(Row)>& take);
  std::vector<OwnedRow> read_all(const std::string& rest);

 private:
  Connection& connection_;
  std::vector<Codec> codecs_;
  // The JSON columns. Their SQL types are selected after all values.
  std::vector<size_t> documents_;
  std::string select_;
};

// An SQL condition for the rows with this shard key.
std::string condition_for(Connection& connection, const Table& table, const ShardKey& shard_key);

}  // namespace tandem::mysql
