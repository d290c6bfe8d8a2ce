#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "connector/target.h"
#include "runtime/setup/setup.h"

// What no log carries: large objects, unlogged tables' rows, and users' rows in extensions' tables. It is
// read from the source at the first copy and again at the cutover.
namespace tandem {

// Of an Omission for such data.
constexpr const char* unlogged_data_id = "unlogged";

// Only a plain replica within one engine can have it: rules and other writers have no say in it.
bool carries_unlogged_data(const Setup& setup, const ApplyConfig& apply);
// These belong to no table, so they go only with a whole database.
bool carries_large_objects(const Setup& setup, const ApplyConfig& apply);

// Replaces what this apply has brought before, and never what else the target has. Returns what it could not
// bring.
std::vector<std::string> bring_unlogged_data(const Setup& setup, const ApplyConfig& apply, Target& target,
                                             const FencingToken& fencing_token, const std::stop_token& stop);

// Once the application may write the target, nothing there counts as brought any more. Inside a transaction.
void hand_over_unlogged_data(Target& target, const std::string& apply_id);

}  // namespace tandem
