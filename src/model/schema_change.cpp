#include "model/schema_change.h"

#include <fmt/format.h>

#include <limits>

#include "base/text.h"

namespace tandem {
namespace {

ByteReader contents_of(const Change& change) {
  return {change.after.empty() ? std::string_view() : change.after.front().content(), "a note in the trail"};
}

SharedSchema schema_for(Operation operation) {
  return std::make_shared<const TableSchema>(TableSchema{.id = std::numeric_limits<uint64_t>::max(),
                                                         .name = {"tandem", std::string(name_of(operation))},
                                                         .columns = {{"note", LogicalType::bytes}}});
}

}  // namespace

std::string SchemaChange::encode() const {
  std::string out;
  put_varint(out, alterations.size());
  for (const Alteration& alteration : alterations) alteration.encode(out);
  put_varint(out, rewritten.size());
  for (const uint64_t table : rewritten) put_varint(out, table);
  put_byte(out, (stays_local ? 1 : 0) | (own_provenance ? 2 : 0));
  return own_provenance ? out + own_provenance->encode() : out;
}

SchemaChange SchemaChange::of(const Change& change) {
  ByteReader in = contents_of(change);
  SchemaChange schema;
  for (size_t left = in.count(); left > 0; --left) schema.alterations.push_back(Alteration::decode(in));
  for (size_t left = in.count(); left > 0; --left) schema.rewritten.insert(in.varint());
  const uint8_t flags = in.byte();
  schema.stays_local = (flags & 1) != 0;
  if ((flags & 2) != 0) schema.own_provenance = Provenance::decode(in);
  return schema;
}

std::set<TableName> SchemaChange::tables() const {
  std::set<TableName> names;
  for (const Alteration& alteration : alterations) {
    names.insert({alteration.earliest().table, alteration.latest().table});
  }
  names.erase(TableName());
  return names;
}

std::string SequenceUpdate::encode() const {
  std::string out;
  sequence.encode(out);
  put_fixed(out, reached.value);
  put_byte(out, (reached.is_used ? 1 : 0) | (went_back ? 2 : 0));
  return out;
}

SequenceUpdate SequenceUpdate::of(const Change& change) {
  ByteReader in = contents_of(change);
  SequenceUpdate update{Definition::decode(in), {in.fixed<int64_t>()}};
  const uint8_t flags = in.byte();
  update.reached.is_used = (flags & 1) != 0;
  update.went_back = (flags & 2) != 0;
  return update;
}

Change Note::change() const {
  static const SharedSchema ddl = schema_for(Operation::ddl);
  static const SharedSchema sequence = schema_for(Operation::sequence);
  return {.operation = operation_,
          .schema = operation_ == Operation::ddl ? &ddl : &sequence,
          .after = Row(&value_, 1)};
}

std::string describe_note(const Change& change) {
  if (change.operation == Operation::message) return "message " + describe_row(change.table(), change.after);
  if (change.operation == Operation::sequence) {
    const SequenceUpdate update = SequenceUpdate::of(change);
    return fmt::format("{} {} {}{}", update.sequence.describe(),
                       update.reached.is_used ? "has reached" : "starts at", update.reached.value,
                       update.went_back ? ", having gone back" : "");
  }
  const SchemaChange schema = SchemaChange::of(change);
  return fmt::format("ddl {}{}", summarize(schema.alterations),
                     schema.rewritten.empty() ? "" : " (rewrites rows)");
}

std::string summarize(const std::vector<Alteration>& alterations) {
  std::set<TableName> wholes;
  for (const Alteration& alteration : alterations) {
    const bool changes_name = alteration.earliest().name != alteration.latest().name;
    if (alteration.kind() == ObjectKind::table && (alteration.action() != "alter" || changes_name)) {
      wholes.insert(alteration.latest().name);
    }
  }
  std::vector<std::string> parts;
  for (const Alteration& alteration : alterations) {
    if (alteration.kind() > ObjectKind::table && wholes.contains(alteration.latest().table)) continue;
    const std::string before = alteration.earliest().describe();
    const std::string after = alteration.latest().describe();
    parts.push_back(
        fmt::format("{} {}{}", alteration.action(), before, before == after ? "" : " into " + after));
  }
  return name_some(parts);
}

}  // namespace tandem
