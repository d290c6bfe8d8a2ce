#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/setup.h"
#include "verify/report.h"

namespace tandem {

struct CutoverOptions {
  // Only compares, while the application still runs, so that the cutover itself need compare only what
  // changes.
  bool prepares = false;
  // Compares everything, and forgets an earlier preparation.
  bool is_full = false;
  bool reverses = false;
  bool accepts_unlogged = false;
  Duration timeout = 1min;
  // Told of each step that has gone well.
  std::function<void(const std::string&)> say;
};

struct CutoverResult {
  // Why it is not safe to switch, or not prepared. Empty if it is.
  std::vector<std::string> reasons;
  std::vector<TableReport> tables;
  // The state folder of the way back, if one was set up.
  std::string reverse_state;
};

// Works whether or not the apply and its capture are running.
CutoverResult cut_over(const Setup& setup, const ApplyConfig& apply, const CutoverOptions& options,
                       Clock& clock, const std::stop_token& stop);

}  // namespace tandem
