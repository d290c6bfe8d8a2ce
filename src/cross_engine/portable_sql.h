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
  // The widest unique index that has the column.
  int64_t key_parts(const std::string& column) const;

  std::vector<Definition> objects;
};

// Writes portable definitions in a target's SQL.
class PortableSql {
 public:
  explicit PortableSql(const Crossing& crossing) : crossing_(crossing), to_(crossing.to) {}

  Column declare(const Definition& column, ColumnUse use) const;
  // Empty if the column cannot have it.
  std::string default_of(const Definition* default_value, const Column& column) const;
  std::string constant(const std::string& text, const Column& column) const;
  // It declares the primary key, and the `unique` indexes. Sets the columns that it makes.
  std::string create_table(const TableName& table, const PortableParts& parts,
                           const std::vector<Definition>& unique, TableSchema& made) const;
  // `on_target` has the columns, as they are by then.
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
