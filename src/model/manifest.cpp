#include "model/manifest.h"

namespace tandem {
namespace {

void put_names(std::string& out, const std::vector<std::string>& names) {
  put_varint(out, names.size());
  for (const std::string& name : names) put_string(out, name);
}

std::vector<std::string> read_names(ByteReader& in) {
  std::vector<std::string> names(in.count());
  for (std::string& name : names) name = in.string();
  return names;
}

}  // namespace

const CapturedTable* Manifest::find(const TableName& name) const {
  for (const CapturedTable& table : tables) {
    if (table.schema.name == name) return &table;
  }
  return nullptr;
}

std::string Manifest::encode() const {
  std::string out;
  put_varint(out, tables.size());
  for (const CapturedTable& table : tables) {
    table.schema.encode(out);
    put_names(out, table.aliases.qualified);
    put_names(out, table.aliases.bare);
    put_varint(out, table.membership);
    put_varint(out, table.revision);
  }
  return out;
}

Manifest Manifest::decode(ByteReader& in) {
  Manifest manifest;
  manifest.tables.resize(in.count());
  for (CapturedTable& table : manifest.tables) {
    table.schema = TableSchema::decode(in);
    table.aliases.qualified = read_names(in);
    table.aliases.bare = read_names(in);
    table.membership = in.varint();
    table.revision = in.varint();
  }
  return manifest;
}

}  // namespace tandem
