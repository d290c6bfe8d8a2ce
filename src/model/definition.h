#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/manifest.h"

namespace tandem {

// Roughly in the order in which objects are created. The numbers are stored.
enum class ObjectKind : uint8_t {
  schema,
  extension,
  type,
  function,
  sequence,
  table,
  column,
  default_value,
  not_null,
  parent,
  constraint,
  index,
  view,
  trigger,
  policy,
  rule,
  // Any other that has a name of its own, such as a collation or an operator.
  object,
};

std::string_view name_of(ObjectKind kind);
std::optional<ObjectKind> parse_object_kind(std::string_view name);

// One object of a source's schema, as it stood after some statement.
struct Definition {
  // Empty if it has none.
  const std::string& fact(const std::string& key) const;
  bool has(const std::string& key) const { return facts.contains(key); }
  // Those whose keys start with `prefix`, by the rest of the key.
  std::map<std::string, std::string> facts_under(const std::string& prefix) const;
  bool belongs_to_table() const { return !table.name.empty(); }
  // "column public.orders.total".
  std::string describe() const;

  void encode(std::string& out) const;
  static Definition decode(ByteReader& in);

  friend bool operator==(const Definition&, const Definition&) = default;

  ObjectKind kind = ObjectKind::table;
  // It stays through renaming.
  std::string id;
  // Its own or, for a part such as a column, that of the whole.
  TableName name;
  std::string part;
  // The table that it is, is part of, or numbers.
  TableName table;
  TableAliases aliases;
  // As in TableSchema, or 0 if that is not known.
  uint64_t table_id = 0;
  // Otherwise the table's rows are in partitions, or in no log.
  bool has_logged_rows = false;
  // The rest, in the source engine's terms.
  std::map<std::string, std::string> facts;
};

// The fact that a new table has if the log holds all its rows from the start.
inline const std::string logged_whole_fact = "logged_whole";

// The fact that an object's earlier definition has if the target lacks the "object", or some "annotations".
inline const std::string left_out_fact = "left_out";
// The fact that a definition has if a map on another host has changed it.
inline const std::string mapped_afar_fact = "mapped_afar";

// An object was created, changed or dropped.
struct Alteration {
  const Definition& latest() const { return after ? *after : before.value(); }
  const Definition& earliest() const { return before ? *before : after.value(); }
  ObjectKind kind() const { return latest().kind; }
  bool changes(const std::string& fact) const {
    return before && after && before->fact(fact) != after->fact(fact);
  }
  // "create", "alter" or "drop".
  std::string_view action() const;
  // It adds, drops, renames or retypes a column.
  bool changes_column() const;
  // It renames a table that is known only by its name.
  bool changes_identity() const {
    return before && after && before->table_id != after->table_id && !before->has("sql");
  }
  // Of a table that is described as a whole: it was made again, and nothing says which column became which.
  bool is_rebuild() const;
  // The old and the new name of each. In a rebuild, every pair of one that has gone and one that is new.
  std::vector<std::pair<std::string, std::string>> renamed_columns() const;

  void encode(std::string& out) const;
  static Alteration decode(ByteReader& in);

  std::optional<Definition> before;
  std::optional<Definition> after;
};

}  // namespace tandem
