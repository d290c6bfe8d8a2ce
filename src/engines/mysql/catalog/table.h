#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "engines/mysql/catalog/type.h"
#include "model/manifest.h"

namespace tandem::mysql {

// A table's definition, read from what SHOW CREATE TABLE prints under ANSI_QUOTES. Each part keeps its text.
struct Table {
  struct Column {
    // A text column that names no character set gets the table's.
    static Column parse(Words words, const std::string& table_charset = {},
                        const std::string& table_collation = {});

    std::string name;
    // All of it but the name, always with the character set.
    std::string text;
    Type type;
    bool never_null = false;
    bool is_generated = false;
    bool is_numbered = false;
    bool updates_itself = false;
    // SQL. Empty if it has none.
    std::string default_value;

    std::string item() const { return identifier(name) + " " + text; }
    bool has_constant_default() const;
  };

  // An index, a foreign key or a check.
  struct Part {
    enum class Kind { primary_key, unique, index, special_index, foreign_key, check };

    // Nothing if the item is a column.
    static std::optional<Part> parse(Words words);

    Kind kind = Kind::index;
    std::string name;
    std::string text;
    // An expression is an empty name.
    std::vector<std::string> columns;
    bool has_prefix = false;
    // Of a foreign key. The schema is empty for the same database.
    TableName parent;
    std::vector<std::string> parent_columns;
    Cascade::Action on_delete = Cascade::Action::none;
    Cascade::Action on_update = Cascade::Action::none;

    bool is_index() const { return kind <= Kind::special_index; }
    bool is_unique() const { return kind <= Kind::unique; }
    // Of a foreign key, from its other members.
    void write_foreign_key();
    std::string drop_clause() const;
  };

  static Table parse(std::string_view statement);
  std::string statement() const;

  // Names of columns and indexes have no letter case.
  const Column* find_column(std::string_view column) const;
  const Part* find_part(std::string_view part, bool is_index) const;
  // The unique index by which rows are known, if there is one.
  const Part* key_index() const;
  const Column* numbered_column() const;
  // Empty if its rows can be replicated.
  std::string left_out_because() const;
  // Without its cascades.
  TableSchema schema() const;

  std::string name;
  std::vector<Column> columns;
  std::vector<Part> parts;
  std::string engine;
  // Its character set, comment and so on, but neither its engine nor its counter.
  std::string options;
  std::string partitioning;
};

using Tables = std::map<std::string, Table>;

// Nothing in the server or its log outlasts a renaming, so a table is known by its name.
inline uint64_t id_of(std::string_view table) { return checksum(table) >> 1 | 1; }
inline bool is_same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && ascii_lower(a) == ascii_lower(b);
}
// What a change to each table does to others, which the log does not show.
std::map<std::string, std::vector<Cascade>> cascades_in(const Tables& tables);

}  // namespace tandem::mysql
