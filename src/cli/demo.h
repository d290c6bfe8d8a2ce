#pragma once

#include <functional>
#include <stop_token>
#include <string>

namespace tandem {

class Setup;

// Replicates a small shop between two SQLite files in a temporary folder while it is being written, and
// compares them. Tells its story through `say`. Returns whether they were equal.
bool run_demo(const std::function<void(const std::string&)>& say, const std::stop_token& stop);

// Runs the same shop under load while `run` runs its setup, and damages the replica to give the dashboard
// something to show.
void run_live_demo(const std::function<void(const Setup&)>& run,
                   const std::function<void(const std::string&)>& say, const std::stop_token& stop);

}  // namespace tandem
