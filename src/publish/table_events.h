#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/table_schema.h"
#include "publish/field.h"

namespace tandem {

// What all events say of where they come from.
struct EventSource {
  // As in DatabaseUrl.
  std::string engine;
  std::string database;
  PortableType (*type_of)(const Column&) = nullptr;
  EventDialect dialect;
};

// What is the same in all the events of one schema of a table.
class TableEvents {
 public:
  TableEvents(SharedSchema table, const EventSource& source, const EventFormat& format);

  const TableSchema& table() const { return *table_; }
  const std::string& topic() const { return topic_; }
  // "public.orders".
  const std::string& collection() const { return collection_; }
  // The members "schema" and "table" of an event's source.
  const std::string& place() const { return place_; }
  // What comes before an event's payload. Empty without schemas.
  const std::string& opening() const { return opening_; }

  // These three throw an error that names any value that an event cannot hold.
  // write_key() leaves `out` empty for a table without a key.
  void write_key(Row row, std::string& out, bool has_schema = true) const;
  void append_before(Row row, std::string& out) const;
  // A value that the log left out of `row` is taken from `before`, or else becomes a placeholder.
  void append_after(Row row, Row before, std::string& out) const;

 private:
  std::string members_of(const std::vector<size_t>& columns) const;
  void append_value(Row row, size_t column, std::string& out) const;

  SharedSchema table_;
  std::string collection_;
  std::string topic_;
  std::string place_;
  std::vector<Field> fields_;
  // In quotes, with a colon.
  std::vector<std::string> labels_;
  std::string key_opening_;
  std::string opening_;
};

// The start of {"schema": …, "payload": …}, or nothing without schemas. `members` are those of a struct.
std::string opening_of(const EventFormat& format, std::string_view members, std::string_view name,
                       std::optional<int> version);
// A member of a struct's schema.
std::string schema_member(std::string_view type, bool is_optional, std::string_view field);
// The members "source" and "transaction", likewise.
std::string schema_of_origin(const EventSource& source);

}  // namespace tandem
