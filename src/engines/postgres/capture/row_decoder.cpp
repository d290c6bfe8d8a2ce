#include "engines/postgres/capture/row_decoder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/values.h"

namespace tandem::postgres {

CatalogLookup catalog_lookup_on(Connection& connection, const std::string& capture_id) {
  return {[&connection](uint32_t table) { return read_table_facts(connection, table); },
          [&connection, types = std::map<std::pair<uint32_t, int32_t>, Column>()](uint32_t type,
                                                                                  int32_t modifier) mutable {
            if (!types.contains({type, modifier})) {
              types[{type, modifier}] = describe_type(connection, type, modifier);
            }
            return types.at({type, modifier});
          },
          object_name(capture_id)};
}

void RowDecoder::decode(std::string_view message, const std::function<void(const Change&)>& take) {
  ByteReader in(message, "a message from PostgreSQL's log");
  const auto type = static_cast<char>(in.byte());
  if (type == 'R') return learn_relation(in);
  if (message.size() > large_value_bytes) has_seen_large_message_ = true;
  if (type == 'T') {
    const auto tables = in.fixed<uint32_t>();
    in.byte();  // every table that a cascade reached is listed
    for (uint32_t i = 0; i < tables; ++i) {
      const Relation& table = relation(in);
      if (!table.is_left_out && table.schema->name.schema != "tandem")
        take({.operation = Operation::truncate, .schema = &table.schema});
    }
    return;
  }

  const Relation& table = relation(in);
  if (table.is_left_out) return;
  Change change{.operation = Operation::update, .schema = &table.schema};
  if (type == 'I') change.operation = Operation::insert;
  if (type == 'D') change.operation = Operation::erase;
  while (!in.at_end()) {
    const auto image = static_cast<char>(in.byte());
    if (image == 'N') {
      change.after = read_tuple(in, table, false, after_);
    } else if (image == 'K' || image == 'O') {
      change.before = read_tuple(in, table, image == 'K', before_);
    } else {
      in.fail("it holds an unknown kind of row");
    }
  }
  if (type == 'D' ? change.before.empty() : change.after.empty()) in.fail("a change lacks its row");
  take(change);
}

void RowDecoder::release_memory() {
  if (!std::exchange(has_seen_large_message_, false)) return;
  before_.storage.clear();
  after_.storage.clear();
}

const RowDecoder::Relation& RowDecoder::relation(ByteReader& in) const {
  const auto known = relations_.find(in.fixed<uint32_t>());
  if (known == relations_.end()) in.fail("it names a table that was never described");
  return known->second;
}

Row RowDecoder::read_tuple(ByteReader& in, const Relation& relation, bool key_only, Image& image) {
  const TableSchema& table = *relation.schema;
  if (in.fixed<uint16_t>() != relation.kept.size()) in.fail("a row does not match its table");
  image.values.resize(table.columns.size());
  if (image.storage.size() < image.values.size()) image.storage.resize(image.values.size());

  size_t column = 0;
  for (const bool kept : relation.kept) {
    const auto form = static_cast<char>(in.byte());
    if (form != 't' && form != 'n' && form != 'u') in.fail("a value has an unknown form");
    const std::string_view text = form == 't' ? in.bytes(in.fixed<uint32_t>()) : "";
    if (!kept) continue;
    if (form == 't') {
      image.values[column] = decode_value(table.columns[column].type, text, image.storage[column]);
    } else {
      // Beside an old key, the other columns are written as NULL whatever they held.
      image.values[column] = form == 'n' && !key_only ? Value::null() : Value();
    }
    ++column;
  }
  return image.values;
}

void RowDecoder::learn_relation(ByteReader& in) {
  const auto oid = in.fixed<uint32_t>();
  Relation& known = relations_[oid];
  if (known.schema && known.description == in.rest()) return;
  Relation relation{.description = std::string(in.rest())};

  TableSchema table{.id = oid};
  table.name.schema = in.zero_terminated();
  table.name.name = in.zero_terminated();
  const bool full = in.byte() == 'f';
  const TableFacts facts = catalog_.table_facts(oid);
  for (auto columns = in.fixed<uint16_t>(); columns > 0; --columns) {
    const bool in_identity = (in.byte() & 1) != 0;
    const std::string name(in.zero_terminated());
    const auto type = in.fixed<uint32_t>();
    const auto modifier = in.fixed<int32_t>();
    relation.kept.push_back(std::ranges::count(facts.generated_columns, name) == 0);
    if (!relation.kept.back()) continue;
    // A full identity flags every column, so the key must come from the catalog.
    if (full ? std::ranges::count(facts.key, name) > 0 : in_identity) {
      table.key.push_back(table.columns.size());
    }
    table.columns.push_back(catalog_.describe_type(type, modifier));
    table.columns.back().name = name;
  }
  if (full && table.key.size() != facts.key.size()) table.key.clear();
  table.generated = facts.generated_columns;
  relation.is_left_out = facts.belongs_to_extension || table.columns.empty();
  table.before_image = full || table.key.empty() ? BeforeImage::all : BeforeImage::key;
  relation.schema = std::make_shared<const TableSchema>(std::move(table));
  known = std::move(relation);
}

}  // namespace tandem::postgres
