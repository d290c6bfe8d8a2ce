#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/definition.h"
#include "model/portable_type.h"
#include "model/value.h"

namespace tandem {

// How one engine's types and definitions are told to the others, and theirs are written for it.
struct Portability {
  std::string_view default_schema;
  bool has_schemas = false;

  // In bytes; 0 for any.
  size_t longest_name = 0;
  PortableType (*type_of)(const Column&) = nullptr;
  // It has no name.
  Column (*declare)(const PortableType&, ColumnUse) = nullptr;
  // What any engine can have of a definition: tables as they are, and whatever the functions below make.
  std::vector<Definition> (*describe)(const Definition&) = nullptr;
  // SQL for the default of a column that declare() gave. Without a value, it is the present time.
  std::string (*default_of)(const std::optional<Value>&, const Column&) = nullptr;

  // What follows the type of a column that numbers new rows, and which columns can. The only one of a key
  // declares it too.
  std::string_view numbering;
  enum class Numbered { any, first_of_key, whole_key } numbered = Numbered::any;
  std::string_view table_options;
  // An index belongs to its table, and takes only the start of a long value.
  bool owns_indexes = false;
};

struct PortableColumn {
  PortableType type;
  bool never_null = false;
  // SQL. The rows that a table has when the column is added get it too.
  std::string default_value;
  bool is_numbered = false;
};

// Each takes its names, and the start of its id, from `part`.
// A column has its `type` and `number`, and `first_value` or `first_unknown` unless older rows have NULL in
// it. A sequence for it says that it is numbered.
std::vector<Definition> portable_column(const Definition& part, const PortableColumn& column);
// With a `value`, or `now`. Nothing if it is any other expression.
std::optional<Definition> portable_default(const Definition& part, std::string_view expression);
// With `column.N`, and `unique` and `primary` if it is.
Definition portable_index(const Definition& part, const std::vector<std::string>& columns, bool is_unique,
                          bool is_primary);
Definition portable_part(const Definition& part, ObjectKind kind);

}  // namespace tandem
