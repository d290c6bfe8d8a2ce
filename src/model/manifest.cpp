#include "model/manifest.h"

#include <map>

namespace tandem {

TableAliases plain_aliases(const TableName& table) {
  TableAliases aliases{{table.to_string()}};
  if (table.schema == "main") aliases.qualified.push_back("public." + table.name);
  if (table.schema == "public" || table.schema == "main") aliases.bare.push_back(table.name);
  return aliases;
}

void TableAliases::encode(std::string& out) const {
  put_strings(out, qualified);
  put_strings(out, bare);
}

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

const CapturedTable* Manifest::find_stored(uint64_t id, const TableName& name) const {
  const CapturedTable* named = nullptr;
  for (const CapturedTable& table : tables) {
    if (id != 0 && table.schema.id == id) return &table;
    if (table.stored_schema().name == name) named = &table;
  }
  return named;
}

TableAliases Manifest::aliases_of(const TableName& name) const {
  const CapturedTable* table = find(name);
  return table != nullptr ? table->aliases : plain_aliases(name);
}

TableAliases Manifest::aliases_at(const TableName& name, Position position) const {
  for (const FormerPartition& former : former_partitions) {
    if (former.name == name && position <= former.until) return former.aliases;
  }
  return aliases_of(name);
}

void Manifest::succeed(const Manifest& previous, Position trail_start, const std::function<Position()>& now) {
  for (const FormerPartition& former : previous.former_partitions) {
    if (former.until >= trail_start) former_partitions.push_back(former);
  }
  std::map<TableName, const TableAliases*> present;
  for (const CapturedTable& table : tables) present[table.schema.name] = &table.aliases;
  std::optional<Position> until;
  for (const CapturedTable& table : previous.tables) {
    const auto kept = present.find(table.schema.name);
    const bool is_as_it_was = kept != present.end() && *kept->second == table.aliases;
    if (is_as_it_was || table.aliases == plain_aliases(table.schema.name)) continue;
    if (!until) until = now();
    former_partitions.push_back({table.schema.name, table.aliases, *until});
  }
}

std::string Manifest::encode() const {
  std::string out;
  put_varint(out, tables.size());
  for (const CapturedTable& table : tables) {
    table.schema.encode(out);
    table.aliases.encode(out);
    put_varint(out, table.membership);
    put_varint(out, table.revision);
    table.as_of.encode(out);
    put_varint(out, table.logging);
    put_varint(out, table.shape);
    table.rules.encode(out);
    table.may_lack_changes_through.encode(out);
    put_byte(out, table.stored ? 1 : 0);
    if (!table.stored) continue;
    table.stored->schema.encode(out);
    table.stored->aliases.encode(out);
  }
  put_byte(out, has_ddl_in_order ? 1 : 0);
  put_varint(out, former_partitions.size());
  for (const FormerPartition& former : former_partitions) {
    former.name.encode(out);
    former.aliases.encode(out);
    former.until.encode(out);
  }
  return out;
}

Manifest Manifest::decode(ByteReader& in) {
  Manifest manifest;
  manifest.tables.resize(in.count());
  for (CapturedTable& table : manifest.tables) {
    table.schema = TableSchema::decode(in);
    table.aliases = TableAliases::decode(in);
    table.membership = in.varint();
    table.revision = in.varint();
    table.as_of = Position::decode(in);
    table.logging = in.varint();
    table.shape = in.varint();
    table.rules = RuleDigest::decode(in);
    table.may_lack_changes_through = Position::decode(in);
    if (in.byte() != 0) table.stored = {TableSchema::decode(in), TableAliases::decode(in)};
  }
  manifest.has_ddl_in_order = in.byte() != 0;
  for (size_t left = in.count(); left > 0; --left) {
    manifest.former_partitions.push_back(
        {TableName::decode(in), TableAliases::decode(in), Position::decode(in)});
  }
  return manifest;
}

}  // namespace tandem
