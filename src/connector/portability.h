#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/definition.h"
#include "model/portable_type.h"
#include "model/value.h"

namespace tandem {

// Translates one engine's types and definitions to and from the portable form that all engines share.
struct Portability {
  std::string_view default_schema;
  bool has_schemas = false;

  // In bytes; 0 means no limit.
  size_t longest_name = 0;
  PortableType (*type_of)(const Column&) = nullptr;
  // The engine's column for a portable type. The caller sets the name.
  Column (*declare)(const PortableType&, ColumnUse) = nullptr;
  // The portable form of a definition: a table as it is, or what the portable_*() functions below return.
  std::vector<Definition> (*describe)(const Definition&) = nullptr;
  // SQL for the default of a column that declare() gave. Without a value, it is the present time.
  std::string (*default_of)(const std::optional<Value>&, const Column&) = nullptr;

  // The clause that makes a column number new rows, such as AUTO_INCREMENT, and which columns may have it.
  // With `whole_key`, the clause also declares the primary key.
  std::string_view numbering;
  enum class Numbered { any, first_of_key, whole_key } numbered = Numbered::any;
  std::string_view table_options;
  // Indexes are added and dropped with ALTER TABLE, and cover only a prefix of a long value.
  bool owns_indexes = false;
};

struct PortableColumn {
  PortableType type;
  bool never_null = false;
  // In SQL. Existing rows get this value too when the column is added.
  std::string default_value;
  bool is_numbered = false;
};

// Each function below copies the names, and the start of the id, from `part`.
// A column with the facts `type` and `number`, and `first_value` or `first_unknown` unless existing rows get
// NULL. Its default, its NOT NULL and, if it is numbered, a sequence follow as separate definitions.
std::vector<Definition> portable_column(const Definition& part, const PortableColumn& column);
// A default with the fact `value` or `now`. Nothing for any other expression.
std::optional<Definition> portable_default(const Definition& part, std::string_view expression);
// An index with a fact `column.N` for each column, and `unique` and `primary` where they apply.
Definition portable_index(const Definition& part, const std::vector<std::string>& columns, bool is_unique,
                          bool is_primary);
Definition portable_part(const Definition& part, ObjectKind kind);

}  // namespace tandem
