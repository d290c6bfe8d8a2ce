#include "publish/event_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "model/message.h"
#include "publish/json_text.h"

namespace tandem {
namespace {

// The version of Debezium that these events are tested against.
constexpr std::string_view debezium_version = "3.7.1.Final";

bool changes_key(const Change& change) {
  return !change.before.empty() && std::ranges::any_of(change.table().key, [&](size_t column) {
    return change.after[column].is_sent() && change.before[column] != change.after[column];
  });
}

void append_fine_times(std::string& out, int64_t time_us) {
  const fmt::format_int digits(time_us);
  out.append(R"(,"ts_us":)").append(digits.data(), digits.size());
  out.append(R"(,"ts_ns":)").append(digits.data(), digits.size()).append(time_us == 0 ? "" : "000");
}

void close_event(std::string& out, bool has_schema) { out += has_schema ? "}}" : "}"; }

}  // namespace

EventWriter::EventWriter(EventFormat format, EventSource source, EventOutlet& outlet, Clock& clock)
    : format_(std::move(format)),
      source_(std::move(source)),
      outlet_(outlet),
      clock_(clock),
      source_start_(fmt::format(R"("source":{{"version":"{}","connector":"{}","name":"{}","ts_ms":)",
                                debezium_version, source_.engine, format_.prefix)),
      source_database_(fmt::format(R"(","db":{},"sequence":"[null,\")", json_string(source_.database))) {}

const TableEvents& EventWriter::events_of(const SharedSchema& table) {
  return tables_.try_emplace(table, table, source_, format_).first->second;
}

void EventWriter::begin(const TransactionHeader& header) {
  header_.position = header.position;
  header_.commit_time_us = header.commit_time_us;
  header_.source_id = header.source_id;
  has_begun_ = false;
}

void EventWriter::open_transaction() {
  const fmt::format_int position_digits(header_.position.ordinal);
  const std::string_view position(position_digits.data(), position_digits.size());
  append_number(source_parts_[0].assign(source_start_), header_.commit_time_us / 1000);
  source_parts_[0] += R"(,"snapshot":")";
  source_parts_[1].assign(source_database_).append(position).append(R"(\"]")");
  append_fine_times(source_parts_[1], header_.commit_time_us);
  source_parts_[1] += ',';
  append_number(source_parts_[2].assign(R"(,"txId":)"), static_cast<int64_t>(header_.source_id));
  source_parts_[2]
      .append(R"(,"lsn":)")
      .append(position)
      .append(R"(,"xmin":null,"origin":null,"origin_lsn":null})");
  event_count_ = 0;
  collection_counts_.clear();
}

void EventWriter::send(const std::string& topic, bool has_value, const OtherKey& other_key) {
  if (is_muted_) return;
  using Text = std::optional<std::string_view>;
  outlet_.send({topic, key_.empty() ? Text() : key_, has_value ? value_ : Text(), other_key});
}

void EventWriter::send_boundary(bool is_end) {
  if (!format_.has_transactions) return;
  transaction_id_ = fmt::format(R"("id":"{}:{}")", header_.source_id, header_.position.ordinal);
  const std::string id = schema_member("string", false, "id");
  key_ = opening_of(format_, id, "io.debezium.connector.common.TransactionMetadataKey", 1) + "{" +
         transaction_id_;
  close_event(key_, format_.has_schemas);
  static const std::string members = fmt::format(
      R"({},{},{},{{"type":"array","items":{{"type":"struct","fields":[{},{}],"optional":true,"name":"event.collection","version":1}},)"
      R"("optional":true,"field":"data_collections"}},{})",
      schema_member("string", false, "status"), id, schema_member("int64", true, "event_count"),
      schema_member("string", false, "data_collection"), schema_member("int64", false, "event_count"),
      schema_member("int64", false, "ts_ms"));
  const std::string counts = join(collection_counts_, ",", [](const auto& count) {
    return fmt::format(R"({{"data_collection":{},"event_count":{}}})", json_string(count.first),
                       count.second);
  });
  value_ =
      fmt::format(R"({}{{"status":"{}",{},"event_count":{},"data_collections":{},"ts_ms":{})",
                  opening_of(format_, members, "io.debezium.connector.common.TransactionMetadataValue", 1),
                  is_end ? "END" : "BEGIN", transaction_id_, is_end ? std::to_string(event_count_) : "null",
                  is_end ? "[" + counts + "]" : "null", header_.commit_time_us / 1000);
  close_event(value_, format_.has_schemas);
  send(format_.prefix + ".transaction", true);
}

// `collection` is null outside a transaction.
void EventWriter::append_origin(std::string_view place, std::string_view snapshot,
                                const std::string* collection) {
  value_.append(source_parts_[0])
      .append(snapshot)
      .append(source_parts_[1])
      .append(place)
      .append(source_parts_[2]);
  if (collection == nullptr || !format_.has_transactions) {
    value_ += R"(,"transaction":null)";
    return;
  }
  auto count = std::ranges::find(collection_counts_, *collection, &std::pair<std::string, uint64_t>::first);
  if (count == collection_counts_.end()) count = collection_counts_.emplace(count, *collection, 0);
  value_ += fmt::format(R"(,"transaction":{{{},"total_order":{},"data_collection_order":{}}})",
                        transaction_id_, ++event_count_, ++count->second);
}

void EventWriter::finish(const TableEvents& table, char operation) {
  const int64_t now_us = clock_.wall_time_us();
  (value_ += R"(,"op":")") += operation;
  append_number(value_ += R"(","ts_ms":)", now_us / 1000);
  append_fine_times(value_, now_us);
  close_event(value_, !table.opening().empty());
}

void EventWriter::send_row(const TableEvents& table, char operation, Row before, Row after,
                           const OtherKey& other_key) {
  key_.clear();
  if (operation != 't') table.write_key(after.empty() ? before : after, key_);
  // An update's before-image is left out if it has only the key, which the event's key already gives.
  const bool shows_before =
      operation == 'd' || (operation == 'u' && (table.table().before_image != BeforeImage::key));
  table.append_before(shows_before ? before : Row(), value_.assign(table.opening()) += R"({"before":)");
  table.append_after(after, before, value_ += R"(,"after":)");
  value_ += ',';
  append_origin(table.place(), "false", &table.collection());
  finish(table, operation);
  send(table.topic(), true, other_key);
  if (operation == 'd' && format_.has_tombstones && !key_.empty()) send(table.topic(), false, other_key);
}

void EventWriter::send_message(const Change& change) {
  const Message message = Message::of(change);
  const std::string prefix = schema_member("string", true, "prefix");
  const std::string family = "io.debezium.connector." + source_.engine;
  key_ = fmt::format(R"({}{{"prefix":{})", opening_of(format_, prefix, family + ".MessageKey", 1),
                     json_string(message.topic));
  close_event(key_, format_.has_schemas);
  const std::string members = fmt::format(
      R"({},{},{},{{"type":"struct","fields":[{},{}],"optional":false,"name":"{}.Message","version":1,"field":"message"}})",
      schema_member("string", false, "op"), schema_member("int64", true, "ts_ms"), schema_of_origin(source_),
      prefix, schema_member("bytes", true, "content"), family);
  value_ =
      fmt::format(R"({}{{"op":"m","ts_ms":{},)", opening_of(format_, members, family + ".MessageValue", 1),
                  clock_.wall_time_us() / 1000);
  const std::string collection = "message";
  append_origin(R"("schema":"","table":"")", "false", &collection);
  append_base64_string(
      value_ += fmt::format(R"(,"message":{{"prefix":{},"content":)", json_string(message.topic)),
      message.payload);
  close_event(value_ += '}', format_.has_schemas);
  send(format_.prefix + ".message", true);
}

void EventWriter::add(const Change& change) {
  if (!std::exchange(has_begun_, true)) {
    open_transaction();
    send_boundary(false);
  }
  if (change.operation == Operation::message) return send_message(change);
  const TableEvents& table = events_of(*change.schema);
  if (change.operation == Operation::truncate) return send_row(table, 't', {}, {});
  if (change.operation != Operation::update)
    return send_row(table, change.after.empty() ? 'd' : 'c', change.before, change.after);
  // The log leaves out a large key that has not changed.
  std::vector<Value> completed;
  for (const size_t column : change.before.empty() ? std::vector<size_t>() : change.table().key) {
    if (change.after[column].is_sent()) continue;
    if (completed.empty()) completed.assign(change.after.begin(), change.after.end());
    completed[column] = change.before[column];
  }
  const Row after = completed.empty() ? change.after : completed;
  if (!changes_key(change)) return send_row(table, 'u', change.before, after);
  std::string old_key;
  std::string new_key;
  table.write_key(change.before, old_key, false);
  table.write_key(after, new_key, false);
  send_row(table, 'd', change.before, {}, {{"__debezium.newkey", new_key}});
  send_row(table, 'c', change.before, after, {{"__debezium.oldkey", old_key}});
}

void EventWriter::commit() {
  if (has_begun_) send_boundary(true);
}

void EventWriter::begin_snapshot(Position position) {
  header_ = {position, clock_.wall_time_us()};
  open_transaction();
  held_table_ = nullptr;
}

void EventWriter::add_truncate(const SharedSchema& table) {
  const TableEvents& events = events_of(table);
  key_.clear();
  value_.assign(events.opening()) += R"({"before":null,"after":null,)";
  append_origin(events.place(), "false", nullptr);
  finish(events, 't');
  send(events.topic(), true);
}

void EventWriter::send_held_read(std::string_view marker) {
  append_origin(held_table_->place(), marker, nullptr);
  finish(*held_table_, 'r');
  send(held_table_->topic(), true);
}

void EventWriter::add_read(const SharedSchema& table, Row row) {
  const TableEvents& events = events_of(table);
  if (held_table_ != nullptr)
    send_held_read(held_table_ == &events ? held_marker_ : "last_in_data_collection");
  held_marker_ =
      held_table_ == &events ? "true" : (held_table_ == nullptr ? "first" : "first_in_data_collection");
  held_table_ = &events;
  events.write_key(row, key_);
  events.append_before(row, value_.assign(events.opening()) += R"({"before":null,"after":)");
  value_ += ',';
}

void EventWriter::end_snapshot() {
  if (held_table_ != nullptr) send_held_read("last");
  held_table_ = nullptr;
}

}  // namespace tandem
