#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/definition.h"
#include "model/schema_difference.h"

namespace tandem {

// A definition in the form in which it is compared.
struct SchemaObject {
  // For messages, and for pairing objects: unique in its database, and the same on both sides.
  std::string name;
  // Without what differs between any two databases, such as oids.
  std::map<std::string, std::string> attributes;
  Severity if_missing = Severity::fault;
  // If only the target has the object: a fault if it can refuse or change a write, or widens access.
  Severity if_extra = Severity::harmless;
  // Only whether it exists is compared.
  bool is_loose = false;
  Definition definition;
};

// Set on a sequence whose next value is not beyond its table's rows. The fact holds the furthest value used.
inline const std::string behind_rows_fact = "behind its rows";
// A definition with this fact may hold a secret, so its statements are not shown.
inline const std::string hidden_fact = "hidden";

constexpr const char* changes_values =
    "that could change stored values; `tandem recopy` makes it with a new copy";

// What a cutover does to the target's schema.
struct CutoverStep {
  std::string statements;
  // Set if the apply cannot work after `statements`: the SQL that reverses them.
  std::string undo;
};

// Reads a database's schema from its catalog, and from nothing that Tandem has stored. For one thread.
class SchemaReader {
 public:
  virtual ~SchemaReader() = default;

  // Servers of one dialect print their definitions alike.
  virtual std::string dialect() const = 0;
  virtual int version() const { return 0; }
  // A concurrent schema change can make this throw, or be seen only in part.
  virtual std::vector<Definition> read(bool checks_counters) = 0;
  // A token that changes with each schema change that a capture could miss, as when it is soon undone.
  virtual std::string unlogged_changes() { return {}; }

  // The rest is asked of the target's reader, about definitions of both sides.

  // `oldest_version` is the lower of the two servers'. Thread-safe.
  virtual SchemaObject object_for(Definition definition, int oldest_version) const = 0;
  // Rates an attribute whose texts differ. Nothing if both texts mean the same.
  virtual std::optional<Severity> judge(const SchemaObject& wanted,
                                        const SchemaDifference::Attribute& attribute) const = 0;
  // Alterations that make `found` like `wanted` without dropping data. Empty if there are none.
  virtual std::vector<Alteration> repair(const Definition& wanted, const Definition& found,
                                         const SchemaDifference& difference) const = 0;
  // A statement that fails if the repair would change a stored value. Empty if no such check is needed.
  virtual std::string guard(const Definition& /*wanted*/, const Definition& /*found*/) const { return {}; }
  // SQL that advances a sequence past the values that its table's rows use.
  virtual std::string counter_statement(const Definition& /*found*/) const { return {}; }
  // Wraps the statements in a script for people to run in the engine's client.
  virtual std::string as_script(const std::vector<std::string>& statements) const = 0;
  // The step for a difference that is resolved only at the cutover, such as a database setting.
  virtual CutoverStep cutover_step(const Definition& /*wanted*/) const { return {}; }
};

// Gives `found` the id of `wanted`, so that the planner takes it for an earlier state of that object.
inline Alteration alteration_to(const Definition& wanted, Definition found) {
  found.id = wanted.id;
  return {std::move(found), wanted};
}

}  // namespace tandem
