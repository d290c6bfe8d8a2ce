#include "model/version.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace tandem {

void Version::encode(std::string& out) const {
  put_fixed(out, time_us);
  put_string(out, site);
  put_varint(out, born_us);
  put_byte(out, deleted ? 1 : 0);
}

Version Version::decode(ByteReader& in) {
  return {in.fixed<int64_t>(), std::string(in.string()), static_cast<int64_t>(in.varint()), in.byte() != 0};
}

std::vector<size_t> version_key(const TableSchema& table) {
  std::vector<size_t> key = table.key;
  std::ranges::sort(key, {}, [&](size_t column) { return table.columns[column].name; });
  return key;
}

TableSchema version_schema(const TableSchema& table) {
  TableSchema versions;
  std::string identity;
  table.name.encode(identity);
  for (const size_t column : version_key(table)) {
    versions.key.push_back(versions.columns.size());
    versions.columns.push_back(table.columns[column]);
    put_string(identity, table.columns[column].name);
  }
  versions.name.name = fmt::format("{}{:016x}", version_table_prefix, checksum(identity));
  for (const std::string_view name : split(version_columns, ',')) {
    const bool is_site = name.ends_with("site");
    versions.columns.push_back({std::string(trim(name)), is_site ? LogicalType::text : LogicalType::integer,
                                is_site ? "text" : "bigint"});
  }
  return versions;
}

Version version_in(Row version_row) {
  const Row fields = version_row.last(version_column_count);
  const auto number = [&](size_t field) {
    return parse_integer<int64_t>(fields[field].content()).value_or(0);
  };
  return {number(0), std::string(fields[1].content()), number(2), number(3) != 0};
}

OwnedRow version_row(const TableSchema& table, Row image, const Version& version) {
  OwnedRow row;
  for (const size_t column : version_key(table)) row.add(image[column]);
  row.add({Value::Form::integer, std::to_string(version.time_us)});
  row.add({Value::Form::text, version.site});
  row.add({Value::Form::integer, std::to_string(version.born_us)});
  row.add({Value::Form::integer, version.deleted ? "1" : "0"});
  return row;
}

}  // namespace tandem
