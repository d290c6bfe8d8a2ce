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
  // Empty if there is no such fact.
  const std::string& fact(const std::string& key) const;
  bool has(const std::string& key) const { return facts.contains(key); }
  // The facts whose keys start with `prefix`, keyed by the rest of the key.
  std::map<std::string, std::string> facts_under(const std::string& prefix) const;
  bool belongs_to_table() const { return !table.name.empty(); }
  // "column public.orders.total".
  std::string describe() const;

  void encode(std::string& out) const;
  static Definition decode(ByteReader& in);

  friend bool operator==(const Definition&, const Definition&) = default;

  ObjectKind kind = ObjectKind::table;
  // Does not change when the object is renamed.
  std::string id;
  // The object's name or, for a part such as a column, the name of the object that it is part of.
  TableName name;
  std::string part;
  // The table that the object is, is part of or, for a sequence, generates numbers for. Empty if none.
  TableName table;
  TableAliases aliases;
  // As in TableSchema, or 0 if that is not known.
  uint64_t table_id = 0;
  // False if the table's rows are in its partitions, or are not logged.
  bool has_logged_rows = false;
  // All other attributes, in the source engine's terms.
  std::map<std::string, std::string> facts;
};

// Set on a new table if the log holds all its rows from the start.
inline const std::string logged_whole_fact = "logged_whole";

// Set on the `before` definition of an object that the target lacks, to "object", or to "annotations" if only
// some of those are missing.
inline const std::string left_out_fact = "left_out";
// Set on a definition that a map on another host has changed.
inline const std::string mapped_upstream_fact = "mapped_afar";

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
  // Whether it adds, drops, renames or retypes a column.
  bool changes_column() const;
  // Whether it renames a table whose id derives from its name, so that the id changes too.
  bool changes_identity() const {
    return before && after && before->table_id != after->table_id && !before->has("sql");
  }
  // For engines that describe a table as one object: whether the table was dropped and created again, so that
  // nothing says which column became which.
  bool is_rebuild() const;
  // Pairs of old and new name. In a rebuild, each dropped column is paired with each new column.
  std::vector<std::pair<std::string, std::string>> renamed_columns() const;

  void encode(std::string& out) const;
  static Alteration decode(ByteReader& in);

  std::optional<Definition> before;
  std::optional<Definition> after;
};

}  // namespace tandem
