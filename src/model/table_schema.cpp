#include "model/table_schema.h"

namespace tandem {

void TableName::encode(std::string& out) const {
  put_string(out, schema);
  put_string(out, name);
}

TableName TableName::decode(ByteReader& in) {
  TableName table;
  table.schema = in.string();
  table.name = in.string();
  return table;
}

std::optional<size_t> TableSchema::find_column(std::string_view column_name) const {
  for (size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].name == column_name) return column;
  }
  return std::nullopt;
}

std::optional<size_t> TableSchema::integer_key() const {
  if (key.size() != 1 || columns[key[0]].type != LogicalType::integer) return std::nullopt;
  return key[0];
}

void TableSchema::encode(std::string& out) const {
  put_varint(out, id);
  name.encode(out);
  put_byte(out, static_cast<uint8_t>(before_image));
  put_varint(out, columns.size());
  for (const Column& column : columns) {
    put_string(out, column.name);
    put_byte(out, static_cast<uint8_t>(column.type));
    put_string(out, column.native_type);
  }
  put_varint(out, key.size());
  for (const size_t column : key) put_varint(out, column);
  put_strings(out, generated);
}

TableSchema TableSchema::decode(ByteReader& in) {
  TableSchema table;
  table.id = in.varint();
  table.name = TableName::decode(in);
  table.before_image = in.enumerator(BeforeImage::all);
  table.columns.resize(in.count());
  for (Column& column : table.columns) {
    column.name = in.string();
    column.type = in.enumerator(LogicalType::json);
    column.native_type = in.string();
  }
  table.key.resize(in.count());
  for (size_t& column : table.key) {
    column = in.varint();
    if (column >= table.columns.size()) in.fail("a key names a column that its table lacks");
  }
  table.generated = in.strings();
  return table;
}

}  // namespace tandem
