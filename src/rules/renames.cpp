#include "rules/renames.h"

namespace tandem {
namespace {

void put_set(std::string& out, const std::set<std::string>& names) {
  put_strings(out, {names.begin(), names.end()});
}

std::set<std::string> read_set(ByteReader& in) {
  const std::vector<std::string> names = in.strings();
  return {names.begin(), names.end()};
}

}  // namespace

std::string Renames::encode() const {
  std::string out;
  for (const auto& [name, table] : tables) {
    name.encode(out);
    for (const auto* names : {&table.qualified, &table.bare, &table.held_back}) put_set(out, *names);
    put_varint(out, table.columns.size());
    for (const auto& [column, earlier] : table.columns) {
      put_string(out, column);
      put_set(out, earlier);
    }
  }
  return out;
}

Renames Renames::decode(std::string_view stored) {
  Renames renames;
  for (ByteReader in(stored, "the earlier names of tables"); !in.at_end();) {
    Table& table = renames.tables[TableName::decode(in)];
    for (auto* names : {&table.qualified, &table.bare, &table.held_back}) *names = read_set(in);
    for (size_t left = in.count(); left > 0; --left) {
      const std::string column(in.string());
      table.columns[column] = read_set(in);
    }
  }
  return renames;
}

}  // namespace tandem
