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
  // For people. No other object of the database has it, and its twin in another has the same.
  std::string name;
  // Without what differs between any two databases, such as oids.
  std::map<std::string, std::string> attributes;
  Severity if_missing = Severity::fault;
  // A fault if it can refuse or change a write, or widens access.
  Severity if_extra = Severity::harmless;
  // Only whether it exists is compared.
  bool is_loose = false;
  Definition definition;
};

// The attribute of a sequence whose next value a row has already. Its fact is that of the furthest row.
inline const std::string behind_rows_fact = "behind its rows";
// A definition with this fact may hold a secret, so its statements are not shown.
inline const std::string hidden_fact = "hidden";

constexpr const char* changes_values =
    "that could change stored values; `tandem recopy` makes it with a new copy";

// What a cutover does to the target's schema.
struct CutoverStep {
  std::string statements;
  // Set if the apply cannot work until this has run.
  std::string undo;
};

// Reads a database's schema from its catalog, and from nothing that Tandem has stored. For one thread.
class SchemaReader {
 public:
  virtual ~SchemaReader() = default;

  // Servers of one dialect print their definitions alike.
  virtual std::string dialect() const = 0;
  virtual int version() const { return 0; }
  // A schema change at the same time can make it throw, or show that change in part.
  virtual std::vector<Definition> read(bool checks_counters) = 0;
  // Differs after a schema change that a capture could miss, if it were undone soon.
  virtual std::string unlogged_changes() { return {}; }

  // The rest is asked of the target's reader, about definitions of both sides.

  // `oldest_version` is the lower of the two servers'. Thread-safe.
  virtual SchemaObject object_for(Definition definition, int oldest_version) const = 0;
  // For two texts that are not the same. Nothing if they mean the same.
  virtual std::optional<Severity> judge(const SchemaObject& wanted,
                                        const SchemaDifference::Attribute& attribute) const = 0;
  // What makes `found` like `wanted`, and drops no data. Empty if nothing does.
  virtual std::vector<Alteration> repair(const Definition& wanted, const Definition& found,
                                         const SchemaDifference& difference) const = 0;
  // A statement that fails if that repair could change a stored value. Empty if it cannot.
  virtual std::string guard(const Definition& /*wanted*/, const Definition& /*found*/) const { return {}; }
  // Moves a sequence that is behind its rows beyond them.
  virtual std::string counter_statement(const Definition& /*found*/) const { return {}; }
  // For people to run in the engine's client.
  virtual std::string as_script(const std::vector<std::string>& statements) const = 0;
  // For a difference that is set at the cutover.
  virtual CutoverStep cutover_step(const Definition& /*wanted*/) const { return {}; }
};

// A copy of `found` that the planner takes for an earlier state of `wanted`.
inline Alteration alteration_to(const Definition& wanted, Definition found) {
  found.id = wanted.id;
  return {std::move(found), wanted};
}

}  // namespace tandem
