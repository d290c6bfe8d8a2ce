#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "connector/target.h"
#include "runtime/setup/setup.h"

// What no log carries: large objects, unlogged tables' rows, and users' rows in extensions' tables. It is
// read from the source at the first copy and again at the cutover.
namespace tandem {

// The object id of an Omission for such data.
constexpr const char* unlogged_data_id = "unlogged";

// True only for a plain replica within one engine, since this data bypasses rules and conflict resolution.
bool carries_unlogged_data(const Setup& setup, const ApplyConfig& apply);
// Large objects belong to no table, so they are copied only with a whole database.
bool carries_large_objects(const Setup& setup, const ApplyConfig& apply);

// Copies the data, replacing only what this apply copied earlier and never the target's own. Returns a
// message for each part that failed.
std::vector<std::string> bring_unlogged_data(const Setup& setup, const ApplyConfig& apply, Target& target,
                                             const FencingToken& fencing_token, const std::stop_token& stop);

// At cutover, forgets what was copied, so that the application's writes are never replaced. Call inside a
// transaction.
void hand_over_unlogged_data(Target& target, const std::string& apply_id);

}  // namespace tandem
