#pragma once

#include <functional>
#include <stop_token>
#include <string>

namespace tandem {

class Setup;

// Replicates a small shop between two SQLite files in a temporary folder while it is being written, and
// compares them. Tells its story through `say`. Returns whether they were equal.
bool run_demo(const std::function<void(const std::string&)>& say, const std::stop_token& stop);

// The same shop goes on taking orders while `run` runs its setup, and its replica meets with some trouble.
void run_live_demo(const std::function<void(const Setup&)>& run,
                   const std::function<void(const std::string&)>& say, const std::stop_token& stop);

}  // namespace tandem
