#include "views/json_values.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "model/schema_change.h"

namespace tandem {
namespace {

std::string hex_of(std::string_view bytes) {
  std::string hex;
  append_hex(hex, bytes);
  return hex;
}

Json json_of(const Definition& object) {
  Json json = {{"name", object.name.schema.empty() ? object.name.name : object.name.to_string()}};
  if (!object.part.empty()) json["part"] = object.part;
  json["facts"] = object.facts;
  return json;
}

void add_note(Json& json, const Change& change) {
  if (change.operation == Operation::message) return json.update(to_json(change.table(), change.after));
  if (change.operation == Operation::sequence) {
    const SequenceUpdate update = SequenceUpdate::of(change);
    json.update({{"sequence", update.sequence.name.to_string()},
                 {"value", update.reached.value},
                 {"is_used", update.reached.is_used},
                 {"went_back", update.went_back}});
    return;
  }
  const SchemaChange schema = SchemaChange::of(change);
  json["objects"] = Json::array();
  for (const Alteration& alteration : schema.alterations) {
    Json& object = json["objects"].emplace_back(Json{{"action", alteration.action()},
                                                     {"kind", name_of(alteration.kind())},
                                                     {"id", alteration.latest().id}});
    if (alteration.before) object["before"] = json_of(alteration.earliest());
    if (alteration.after) object["after"] = json_of(alteration.latest());
  }
  json["rewrites_rows"] = !schema.rewritten.empty();
}

}  // namespace

// A database's text need not be valid UTF-8.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Only integers become JSON numbers. Everything else stays text, so that nothing is rounded.
Json to_json(const Value& value) {
  if (value.is_null()) return nullptr;
  if (value.form() == Value::Form::digest) {
    ByteReader in(value.content().substr(1), "a large value's digest");
    const auto size = in.fixed<uint64_t>();
    return {{"bytes", size}, {"sha256", hex_of(in.bytes(32))}};
  }
  const auto integer =
      value.form() == Value::Form::integer ? parse_integer<int64_t>(value.content()) : std::nullopt;
  if (integer) return *integer;
  if (value.form() != Value::Form::bytes && is_valid_utf8(value.content())) return value.content();
  return {{"hex", hex_of(value.content())}};
}

Json to_json(const TableSchema& table, Row row) {
  Json json;
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].is_sent()) json[table.columns[column].name] = to_json(row[column]);
  }
  return json;
}

void add_finding(Json& json, const RowFinding& finding, const std::vector<std::string>& identifying) {
  json["verdict"] = name_of(finding.verdict);
  json["key"] = Json::object();
  for (size_t part = 0; part < identifying.size(); ++part) {
    json["key"][identifying[part]] = to_json(finding.identity[part]);
  }
  if (finding.rows > 1) json["rows"] = finding.rows;
  if (!finding.columns.empty()) json["columns"] = finding.columns;
}

void add_transaction(Json& json, const TransactionHeader& transaction) {
  json["position"] = transaction.position.to_string();
  json["commit_time"] = format_time(transaction.commit_time_us);
  json["transaction"] = transaction.source_id;
  const Provenance& provenance = transaction.provenance;
  if (provenance.is_forwarded()) {
    json["origin"] = provenance.origin;
    if (!provenance.is_copy) json["origin_position"] = provenance.last.to_string();
    json["route"] = provenance.route;
  }
  if (!provenance.tag.empty()) json["tag"] = provenance.tag;
  if (!provenance.attributes.empty()) json["attributes"] = provenance.attributes;
}

void add_change(Json& json, const Change& change) {
  json["operation"] = name_of(change.operation);
  if (change.is_note()) return add_note(json, change);
  json["table"] = change.table().name.to_string();
  if (!change.before.empty()) json["before"] = to_json(change.table(), change.before);
  if (!change.after.empty()) json["after"] = to_json(change.table(), change.after);
  if (change.version != nullptr) {
    json["version"] = {{"time", format_time(change.version->time_us)}, {"site", change.version->site}};
  }
  if (change.is_bare_tombstone) json["tombstone_only"] = true;
}

}  // namespace tandem
