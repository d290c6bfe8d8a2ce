// runtime/admin/ is what an operator can do to a setup, whether or not it is running. The command line and
// the web API both call it. Start here; cutover, the error queue and messages have their own headers.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup/setup.h"

namespace tandem {

// Shows the user what is about to change. Returns false, or throws, to cancel.
using Confirm = std::function<bool(const std::string& what)>;

// Each waits until a running stage has obeyed.
void pause_stage(const Setup& setup, const std::string& name, Clock& clock);
void resume_stage(const Setup& setup, const std::string& name, Clock& clock);

// Decides whether the schema changes that have stopped an apply are made or ignored.
void decide_on_ddl(const Setup& setup, const ApplyConfig& apply, bool makes_them);

// These return false if they were not confirmed.

// No patterns means every table.
bool request_recopy(const Setup& setup, const TrailUse& apply, const std::vector<std::string>& patterns,
                    const Confirm& confirm);
bool skip_transaction(const Setup& setup, const ApplyConfig& apply, Position position,
                      const Confirm& confirm);
// No names means every stage. With `force`, a stage whose database cannot be reached is forgotten anyway.
bool tear_down(const Setup& setup, std::vector<std::string> names, bool force, const Confirm& confirm);
// Removes what stage `id`, whose state folder is lost, installed in the database that `successor` uses.
bool tear_down_lost(const Setup& setup, const std::string& successor, const std::string& id,
                    const Confirm& confirm);

// Starts holding the capture's log, and returns a position from which a target can follow. `command`, if
// given, runs in a shell while a snapshot of exactly that position is held. Nothing if the check fails.
std::optional<Position> prepare_capture(const Setup& setup, const CaptureConfig& capture,
                                        const std::optional<std::string>& command, Clock& clock,
                                        const std::stop_token& stop);

// Lets the apply keep its tables' rows without a new copy, although their rules have changed.
void accept_rules(const Setup& setup, const ApplyConfig& apply);

// Tries again, or else dismisses, what an apply has left out of the schema. Returns what is still missing.
std::vector<Omission> settle_omissions(const Setup& setup, const ApplyConfig& apply, bool retries);

}  // namespace tandem
