#pragma once

#include <string>
#include <string_view>

// The SQL that creates the schema log, or brings that of an earlier release up to date.
namespace tandem::postgres {

// Definitions must read alike whoever's session writes them. Each query is planned once, to go by indexes, so
// that its cost does not grow with the catalog.
constexpr std::string_view pinned_in_functions = R"(
  SET search_path = pg_catalog, pg_temp SET datestyle = ISO SET intervalstyle = postgres SET timezone = UTC SET lc_monetary = 'C'
  SET extra_float_digits = 3 SET bytea_output = hex SET standard_conforming_strings = on SET quote_all_identifiers = off
  SET client_min_messages = error SET jit = off SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
  SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off SET enable_material = off
  SET enable_nestloop = on SET enable_indexscan = on SET max_parallel_workers_per_gather = 0)";

// The schema log's tables and functions.
std::string schema_log_objects();
// What the event triggers call.
std::string trigger_functions();
// Only an administrator may run these.
std::string statements_to_create_event_triggers();
std::string statements_to_drop_event_triggers();

}  // namespace tandem::postgres
