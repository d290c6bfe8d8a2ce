#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/table_schema.h"

namespace tandem {

// The type of an expression.
struct SqlType {
  // The widest type of that kind, such as bigint for `integer`.
  static SqlType plain(LogicalType logical);
  static SqlType of(const Column& column);
  // From the parts of its name as PostgreSQL's parser gives them. Throws a usage error for a modifier that it
  // cannot take.
  static SqlType named(const std::vector<std::string>& name, const std::vector<int64_t>& modifiers,
                       bool is_array);

  bool is_number() const { return logical >= LogicalType::integer && logical <= LogicalType::decimal; }
  bool is_instant() const;
  bool is_dynamic() const { return logical == LogicalType::dynamic; }
  bool is_padded() const { return name == "bpchar" || name.starts_with("character("); }
  // A computed column of this type.
  Column column(std::string column_name, Typing typing) const;

  LogicalType logical = LogicalType::text;
  // As PostgreSQL writes it, quoted where need be.
  std::string name = "text";
  // A length, a number's digits, or a timestamp's places.
  std::optional<int64_t> size;
  int64_t scale = 0;
};

}  // namespace tandem
