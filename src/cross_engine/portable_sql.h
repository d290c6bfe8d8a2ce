#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cross_engine/crossing.h"

namespace tandem {

// The parts of one table that any engine can have, as Portability::describe() gives them.
struct PortableParts {
  // Null if there is none.
  const Definition* find(ObjectKind kind, const std::string& part) const;
  // The number of columns in the widest unique index that has `column`; 0 if there is none.
  int64_t key_parts(const std::string& column) const;

  std::vector<Definition> objects;
};

// Writes portable definitions in a target's SQL.
class PortableSql {
 public:
  explicit PortableSql(const Crossing& crossing) : crossing_(crossing), to_(crossing.to) {}

  Column declare(const Definition& column, ColumnUse use) const;
  // Both return SQL for a default, which is empty if the column cannot have that default.
  std::string default_of(const Definition* default_value, const Column& column) const;
  std::string constant(const std::string& text, const Column& column) const;
  // The statement declares the primary key and the `unique` indexes. Adds the columns to `made`.
  std::string create_table(const TableName& table, const PortableParts& parts,
                           const std::vector<Definition>& unique, TableSchema& made) const;
  // `on_target` has the table's columns as they will be when the statement runs.
  std::string create_index(const TableName& table, const Definition& index,
                           const TableSchema& on_target) const;
  std::string drop_index(const TableName& table, const Definition& index) const;

 private:
  std::string index_name(const Definition& index) const;
  bool can_number(const std::string& column, const Column& declared,
                  const std::vector<std::string>& key) const;

  const Crossing& crossing_;
  const Portability& to_;
};

std::string quote_name(std::string_view name);
std::vector<std::string> columns_of_index(const Definition& index);

}  // namespace tandem
