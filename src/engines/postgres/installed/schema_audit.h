#pragma once

#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Logs the schema changes that no event trigger has: all of them where there is none, and otherwise the few
// that fire none, such as REASSIGN OWNED, and those that a trigger had to leave. Returns false if a lock or a
// concurrent change was in the way. Outside a transaction.
//
// `in_parts` suits a first look, of which no apply reads the result, and a database with event triggers.
bool audit_schema(Connection& connection, bool has_event_triggers, bool in_parts);

// Differs after each schema change. Empty where event triggers log them all.
std::string signature_without_triggers(Connection& connection);

}  // namespace tandem::postgres
