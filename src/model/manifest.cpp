#include "model/manifest.h"

namespace tandem {

uint64_t shape_of(const TableSchema& table, uint64_t columns_ever) {
  std::string columns;
  for (const Column& column : table.columns) {
    put_string(columns, column.name);
    put_string(columns, column.native_type);
  }
  return checksum(columns, columns_ever);
}

const CapturedTable* Manifest::find(const TableName& name) const {
  for (const CapturedTable& table : tables) {
    if (table.schema.name == name) return &table;
  }
  return nullptr;
}

const CapturedTable* Manifest::find(uint64_t id, const TableName& name) const {
  for (const CapturedTable& table : tables) {
    if (table.schema.id == id) return &table;
  }
  return find(name);
}

TableAliases Manifest::aliases_of(const TableName& name) const {
  const CapturedTable* table = find(name);
  return table != nullptr ? table->aliases : TableAliases{{name.to_string()}, {name.name}};
}

std::string Manifest::encode() const {
  std::string out;
  put_varint(out, tables.size());
  for (const CapturedTable& table : tables) {
    table.schema.encode(out);
    put_strings(out, table.aliases.qualified);
    put_strings(out, table.aliases.bare);
    put_varint(out, table.membership);
    put_varint(out, table.revision);
    table.as_of.encode(out);
    put_varint(out, table.logging);
    put_varint(out, table.shape);
  }
  return out;
}

Manifest Manifest::decode(ByteReader& in) {
  Manifest manifest;
  manifest.tables.resize(in.count());
  for (CapturedTable& table : manifest.tables) {
    table.schema = TableSchema::decode(in);
    table.aliases.qualified = in.strings();
    table.aliases.bare = in.strings();
    table.membership = in.varint();
    table.revision = in.varint();
    table.as_of = Position::decode(in);
    table.logging = in.varint();
    table.shape = in.varint();
  }
  return manifest;
}

}  // namespace tandem
