#pragma once

#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/compare/schema_comparison.h"

// Makes a target's schema like its source's. Nothing that holds data is dropped.
namespace tandem {

// The digests of the last comparison's differences that a repair can fix.
std::set<uint64_t> repairable(const SchemaComparison& comparison);
// The SQL that such a repair would run. Empty if there is none.
std::string repair_script(const SchemaComparison& comparison, const std::stop_token& stop);

// Repairs the `shown` differences that are still unchanged, each atomically where the engine allows. A
// running apply is paused meanwhile. Returns the report of a new comparison.
SchemaReport repair_schema(SchemaComparison& comparison, const std::set<uint64_t>& shown, Clock& clock,
                           const std::stop_token& stop);

// The repair that an apply makes before it copies tables again. A change that fails, as on outdated rows,
// becomes deferred DDL, and missing tables are left to the copy.
void repair_schema_for_copy(const SchemaComparison& comparison, Target& target,
                            const FencingToken& fencing_token);

}  // namespace tandem
