#pragma once

#include <string>
#include <vector>

#include "connector/schema_editor.h"

// Plans an object's *annotations*, which replication can do without: owner, grants, comments and tuning. If
// one cannot be set, the target must still allow no more access than the source.
namespace tandem::postgres {

// Annotations run in this order, across all objects of a schema change.
enum class AnnotationTurn { revoke, link, own, rest };

struct Annotation {
  AnnotationTurn turn = AnnotationTurn::rest;
  DdlStep step;
};

// `default_grantees` are the roles that the target's default privileges grant to when Tandem creates an
// object.
std::vector<Annotation> annotations_for(const Alteration& alteration,
                                        const std::vector<std::string>& default_grantees, int target_version);

// Sets the owner of `title`. A view or a SECURITY DEFINER function lends its owner's rights to others, so it
// gets a stand-in that prevents that if the step fails.
DdlStep step_to_set_owner(const std::string& title, const std::string& schema, const std::string& owner,
                          bool is_view, bool runs_as_owner);

// Revokes all privileges on a table or view from everyone but its owner. `relation` is ready for SQL.
std::string revoking_all(const std::string& relation);

// A deny-all policy in place of a restrictive policy that cannot be created. Both names are ready for SQL.
std::string policy_stand_in(const std::string& policy, const std::string& table);

}  // namespace tandem::postgres
