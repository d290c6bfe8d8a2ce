#include "publish/table_events.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "model/change.h"
#include "publish/json_text.h"

namespace tandem {
namespace {

constexpr size_t longest_topic = 249;

std::string topic_for(std::string name) {
  const auto is_unfit = [](char letter) {
    return std::isalnum(static_cast<uint8_t>(letter)) == 0 && letter != '.' && letter != '-';
  };
  // One '_' for each unfit character, whatever its length in UTF-8.
  std::erase_if(name, continues_character);
  std::ranges::replace_if(name, is_unfit, '_');
  return name.substr(0, longest_topic);
}

}  // namespace

std::string schema_member(std::string_view type, bool is_optional, std::string_view field) {
  return fmt::format(R"({{"type":"{}","optional":{},"field":"{}"}})", type, is_optional, field);
}

std::string opening_of(const EventFormat& format, std::string_view members, std::string_view name,
                       std::optional<int> version) {
  if (!format.has_schemas) return {};
  return fmt::format(
      R"({{"schema":{{"type":"struct","fields":[{}],"optional":false,"name":{}{}}},"payload":)", members,
      json_string(name), version ? fmt::format(R"(,"version":{})", *version) : "");
}

std::string schema_of_origin(const EventSource& source) {
  const std::vector<std::string> of_source = {
      schema_member("string", false, "version"),
      schema_member("string", false, "connector"),
      schema_member("string", false, "name"),
      schema_member("int64", false, "ts_ms"),
      std::string(
          R"({"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,"parameters":{"allowed":)") +
          R"("true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},"default":"false","field":"snapshot"})",
      schema_member("string", false, "db"),
      schema_member("string", true, "sequence"),
      schema_member("int64", true, "ts_us"),
      schema_member("int64", true, "ts_ns"),
      schema_member("string", false, "schema"),
      schema_member("string", false, "table"),
      schema_member("int64", true, "txId"),
      schema_member("int64", true, "lsn"),
      schema_member("int64", true, "xmin"),
      schema_member("string", true, "origin"),
      schema_member("int64", true, "origin_lsn")};
  return fmt::format(
      R"({{"type":"struct","fields":[{}],"optional":false,"name":"io.debezium.connector.{}.Source","version":1,"field":"source"}},)"
      R"({{"type":"struct","fields":[{},{},{}],"optional":true,"name":"event.block","version":1,"field":"transaction"}})",
      join(of_source, ","), source.engine, schema_member("string", false, "id"),
      schema_member("int64", false, "total_order"), schema_member("int64", false, "data_collection_order"));
}

TableEvents::TableEvents(SharedSchema table, const EventSource& source, const EventFormat& format)
    : table_(std::move(table)) {
  TableName name = table_->name;
  if (source.dialect.database_is_schema && name.schema == "public") name.schema = source.database;
  collection_ = name.to_string();
  topic_ = topic_for(fmt::format("{}.{}", format.prefix, collection_));
  place_ = fmt::format(R"("schema":{},"table":{})", json_string(name.schema), json_string(name.name));
  for (const Column& column : table_->columns) {
    fields_.push_back(Field::of(column, source.type_of(column), source.dialect, format));
    labels_.push_back(json_string(column.name) + ":");
  }
  if (!format.has_schemas) return;
  std::vector<size_t> all(fields_.size());
  std::iota(all.begin(), all.end(), 0);
  const auto image = [&](std::string_view field) {
    return fmt::format(R"({{"type":"struct","fields":[{}],"optional":true,"name":{},"field":"{}"}})",
                       members_of(all), json_string(topic_ + ".Value"), field);
  };
  key_opening_ = opening_of(format, members_of(table_->key), topic_ + ".Key", std::nullopt);
  const std::vector<std::string> members = {image("before"),
                                            image("after"),
                                            schema_of_origin(source),
                                            schema_member("string", false, "op"),
                                            schema_member("int64", true, "ts_ms"),
                                            schema_member("int64", true, "ts_us"),
                                            schema_member("int64", true, "ts_ns")};
  opening_ = opening_of(format, join(members, ","), topic_ + ".Envelope", 2);
}

std::string TableEvents::members_of(const std::vector<size_t>& columns) const {
  return join(columns, ",", [&](size_t column) {
    const bool is_optional = table_->key_is_substitute || std::ranges::count(table_->key, column) == 0;
    return fmt::format(R"({{{},"field":{}}})", fields_[column].schema(is_optional),
                       json_string(table_->columns[column].name));
  });
}

void TableEvents::append_value(Row row, size_t column, std::string& out) const {
  const Value& value = row[column];
  if (value.is_null() || !value.is_sent()) {
    out += "null";
  } else if (!fields_[column].append(out, value)) {
    throw operator_error(
        fmt::format("an event cannot hold {} in the column \"{}\" of {}, where {}", value.describe(),
                    table_->columns[column].name, table_->name.to_string(),
                    describe_row(*table_, row, table_->key)),
        R"(give the column another value or type with set or types in a map; for a decimal, decimals = "string" holds any)");
  }
}

void TableEvents::write_key(Row row, std::string& out, bool has_schema) const {
  out.clear();
  if (table_->key.empty()) return;
  if (has_schema) out += key_opening_;
  char separator = '{';
  for (const size_t column : table_->key) {
    (out += std::exchange(separator, ',')) += labels_[column];
    append_value(row, column, out);
  }
  out += key_opening_.empty() || !has_schema ? "}" : "}}";
}

void TableEvents::append_before(Row row, std::string& out) const {
  if (row.empty()) {
    out += "null";
    return;
  }
  for (size_t column = 0; column < row.size(); ++column) {
    (out += column == 0 ? '{' : ',') += labels_[column];
    append_value(row, column, out);
  }
  out += '}';
}

void TableEvents::append_after(Row row, Row before, std::string& out) const {
  if (std::ranges::all_of(row, &Value::is_sent)) return append_before(row, out);
  for (size_t column = 0; column < row.size(); ++column) {
    (out += column == 0 ? '{' : ',') += labels_[column];
    if (row[column].is_sent()) {
      append_value(row, column, out);
    } else if (!before.empty() && before[column].is_sent() && table_->before_image != BeforeImage::key) {
      append_value(before, column, out);
    } else if (fields_[column].has_placeholder()) {
      fields_[column].append_unavailable(out);
    } else {
      throw operator_error(
          fmt::format("the log lacks the unchanged large value in the column \"{}\" of {}, where {}, and its "
                      "type has no placeholder",
                      table_->columns[column].name, table_->name.to_string(),
                      describe_row(*table_, row, table_->key)),
          R"(set before_image = "all" in the capture; get past this change with types in a map that make the column text)");
    }
  }
  out += '}';
}

}  // namespace tandem
