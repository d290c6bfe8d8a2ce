#pragma once

#include <string>

namespace tandem::postgres {

// The SQL that creates the schema log's tables and functions, and that which creates its event triggers.
std::string schema_log_objects();
std::string schema_event_triggers();

}  // namespace tandem::postgres
