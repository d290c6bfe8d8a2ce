#include "engines/mysql/catalog/loose_keys.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "engines/mysql/client/sql.h"

namespace tandem::mysql {
namespace {

LooseKey::Part part_for(Connection& connection, const std::string& column, const std::string& charset,
                        const std::string& collation, const std::string& prefix) {
  if (collation.empty()) return {column};
  const auto typed = [=](const std::string& text) {
    const std::string whole =
        fmt::format("CONVERT({} USING {}) COLLATE {}", literal(text), charset, collation);
    return prefix.empty() ? whole : fmt::format("LEFT({}, {})", whole, prefix);
  };
  const bool pads = connection.number(fmt::format("SELECT {} = {}", typed(""), typed(" "))) != 0;
  return {column, [&connection, typed, pads](const std::vector<std::string>& texts) {
            const auto weigh = [&](const std::string& text) {
              return fmt::format("HEX(WEIGHT_STRING({}({})))", pads ? "RTRIM" : "", typed(text));
            };
            return connection.query("SELECT " + join(texts, ",", weigh)).at(0);
          }};
}

}  // namespace

std::vector<LooseKey> read_loose_keys(Connection& connection, const std::string& table) {
  const std::string of_table = "table_schema = DATABASE() AND table_name = " + literal(table);
  std::map<std::string, std::vector<std::string>> columns;
  for (const auto& column : connection.query(
           "SELECT column_name, character_set_name, collation_name FROM information_schema.columns WHERE " +
           of_table)) {
    columns[column[0]] = column;
  }
  std::map<std::string, LooseKey> by_name;
  for (const auto& part : connection.query(fmt::format(
           "SELECT index_name, column_name, sub_part FROM information_schema.statistics WHERE {} AND "
           "non_unique = 0 ORDER BY seq_in_index",
           of_table))) {
    std::vector<std::string>& column = columns[part[1]];
    column.resize(3);
    by_name[part[0]].parts.push_back(part_for(connection, part[1], column[1], column[2], part[2]));
  }
  std::vector<LooseKey> keys;
  keys.reserve(by_name.size());
  for (auto& [name, key] : by_name) keys.push_back(std::move(key));
  return keys;
}

}  // namespace tandem::mysql
