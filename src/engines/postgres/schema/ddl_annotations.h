#pragma once

#include <string>
#include <vector>

#include "connector/schema_editor.h"

// All that an object can do without: its owner, grants, comments and tuning. What cannot be set must leave
// the target no more open than the source.
namespace tandem::postgres {

// In this order, for all objects of a change.
enum class AnnotationTurn { revoke, link, own, rest };

struct Annotation {
  AnnotationTurn turn = AnnotationTurn::rest;
  DdlStep step;
};

// `default_grantees` are those to whom the target's default privileges give a new object of Tandem's role.
std::vector<Annotation> annotations_for(const Alteration& alteration,
                                        const std::vector<std::string>& default_grantees, int target_version);

// Gives `title` its owner. `is_view` and `runs_as_owner` say how others could use the rights of a wrong one.
DdlStep step_to_set_owner(const std::string& title, const std::string& schema, const std::string& owner,
                          bool is_view, bool runs_as_owner);

// Takes back all that others than its owner may do with a table or view, whose name is ready for SQL.
std::string revoking_all(const std::string& relation);

// Takes the place of a restrictive policy that cannot be created. Both names are ready for SQL.
std::string policy_stand_in(const std::string& policy, const std::string& table);

}  // namespace tandem::postgres
