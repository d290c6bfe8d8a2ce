#pragma once

#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Logs the schema changes that no event trigger has logged: all of them without triggers, and otherwise those
// that fire none (such as REASSIGN OWNED) or that a trigger gave up on. Returns false if a lock or a
// concurrent change was in the way. Outside a transaction.
//
// `in_parts` commits in batches and skips the second reading of signatures. It suits the first audit, whose
// result no apply reads, and a database with event triggers.
bool audit_schema(Connection& connection, bool has_event_triggers, bool in_parts);

// A token that changes with each schema change. Empty if event triggers log them all.
std::string signature_without_triggers(Connection& connection);

}  // namespace tandem::postgres
