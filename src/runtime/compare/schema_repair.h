#pragma once

#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/compare/schema_comparison.h"

// Makes a target's schema like its source's. Nothing that holds data is dropped.
namespace tandem {

// The digests of the last comparison's differences that a repair can do something about.
std::set<uint64_t> repairable(const SchemaComparison& comparison);
// What a repair of those would run, as a script. Empty if nothing.
std::string repair_script(const SchemaComparison& comparison, const std::stop_token& stop);

// Repairs those of the `shown` differences that are still as they were, each wholly or not at all where the
// engine allows. A running apply waits meanwhile. Returns a new comparison's report.
SchemaReport repair_schema(SchemaComparison& comparison, const std::set<uint64_t>& shown, Clock& clock,
                           const std::stop_token& stop);

// The same by the apply itself, before it copies tables again. What their old rows stand in the way of is
// made with the new copy, and tables that are missing are left to the copy.
void repair_schema_for_copy(const SchemaComparison& comparison, Target& target,
                            const FencingToken& fencing_token);

}  // namespace tandem
