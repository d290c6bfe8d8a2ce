#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/change.h"
#include "publish/event_outlet.h"
#include "publish/table_events.h"

namespace tandem {

// Turns transactions, and the rows of snapshots, into Debezium's events. For one thread.
class EventWriter : public ChangeSink {
 public:
  // The references must outlive it.
  EventWriter(EventFormat format, EventSource source, EventOutlet& outlet, Clock& clock);

  // add() takes only row changes and messages. A transaction without any produces no events.
  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;
  // While muted, events are counted but not sent. This is for events that were sent before a restart.
  void set_muted(bool is_muted) { is_muted_ = is_muted; }

  // Each snapshot row is held until the next arrives, since Debezium flags the last of a table and of a
  // snapshot.
  void begin_snapshot(Position position);
  // Call before any add_read(). Tells consumers to forget the rows that they have of the table.
  void add_truncate(const SharedSchema& table);
  void add_read(const SharedSchema& table, Row row);
  void end_snapshot();
  std::string topic_of(const TableName& table) const {
    return TableEvents(std::make_shared<const TableSchema>(TableSchema{.name = table}), source_, format_)
        .topic();
  }

 private:
  using OtherKey = std::optional<std::pair<std::string_view, std::string_view>>;

  const TableEvents& events_of(const SharedSchema& table);
  void open_transaction();
  void send_boundary(bool is_end);
  void send_row(const TableEvents& table, char operation, Row before, Row after,
                const OtherKey& other_key = {});
  void send_message(const Change& change);
  void send_held_read(std::string_view marker);
  void append_origin(std::string_view place, std::string_view snapshot, const std::string* collection);
  void finish(const TableEvents& table, char operation);
  void send(const std::string& topic, bool has_value, const OtherKey& other_key = {});

  EventFormat format_;
  EventSource source_;
  EventOutlet& outlet_;
  Clock& clock_;
  std::unordered_map<SharedSchema, TableEvents> tables_;
  bool is_muted_ = false;

  std::string source_start_;
  std::string source_database_;
  // The JSON of an event's "source": before the snapshot marker, from there to the table, and after the
  // table.
  std::array<std::string, 3> source_parts_;
  TransactionHeader header_;
  bool has_begun_ = false;
  std::string transaction_id_;
  uint64_t event_count_ = 0;
  std::vector<std::pair<std::string, uint64_t>> collection_counts_;

  const TableEvents* held_table_ = nullptr;
  std::string_view held_marker_;
  std::string key_;
  std::string value_;
};

}  // namespace tandem
