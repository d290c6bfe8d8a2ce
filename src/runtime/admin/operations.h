#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup/setup.h"

// What an operator can do to a setup, whether or not it is running.
namespace tandem {

// Shows what is about to change. Returns false, or throws, if it should not.
using Confirm = std::function<bool(const std::string& what)>;

// Each waits until a running stage has obeyed.
void pause_stage(const Setup& setup, const std::string& name, Clock& clock);
void resume_stage(const Setup& setup, const std::string& name, Clock& clock);

// Says what becomes of the schema changes that have stopped an apply.
void decide_on_ddl(const Setup& setup, const ApplyConfig& apply, bool makes_them);

// These return false if they were not confirmed.

// No patterns means every table.
bool request_recopy(const Setup& setup, const TrailUse& apply, const std::vector<std::string>& patterns,
                    const Confirm& confirm);
bool skip_transaction(const Setup& setup, const ApplyConfig& apply, Position position,
                      const Confirm& confirm);
// No names means every stage. With `force`, a stage whose database cannot be reached is forgotten anyway.
bool tear_down(const Setup& setup, std::vector<std::string> names, bool force, const Confirm& confirm);
// Of a stage whose state folder is gone, and that used the same database as `successor`.
bool tear_down_lost(const Setup& setup, const std::string& successor, const std::string& id,
                    const Confirm& confirm);

// Starts holding the capture's log, and returns a position from which a target can follow. `command`, if
// given, runs in a shell while a snapshot of exactly that position is held. Nothing if the check fails.
std::optional<Position> prepare_capture(const Setup& setup, const CaptureConfig& capture,
                                        const std::optional<std::string>& command, Clock& clock,
                                        const std::stop_token& stop);

// Lets the apply go on with the rows that its tables have, although their rules have changed.
void accept_rules(const Setup& setup, const ApplyConfig& apply);

// Tries again, or else dismisses, what an apply has left out of the schema. Returns what is still missing.
std::vector<Omission> settle_omissions(const Setup& setup, const ApplyConfig& apply, bool retries);

}  // namespace tandem
