#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "model/schema_difference.h"
#include "runtime/setup/setup.h"
#include "verify/report.h"

namespace tandem {

struct CutoverOptions {
  // Rehearses every step while the application still runs, so that the cutover itself need compare only what
  // changes.
  bool prepares = false;
  // Compares everything, and forgets an earlier preparation.
  bool is_full = false;
  bool reverses = false;
  bool accepts_unlogged = false;
  // The names of the schema differences to accept.
  std::vector<std::string> accepted;
  Duration timeout = 1min;
  // Called with a message for each step that succeeds.
  std::function<void(const std::string&)> say;
};

struct CutoverResult : CutoverOutcome {
  std::vector<TableReport> tables;
  SchemaReport schema;
  // The cutover has paused the apply.
  bool has_paused = false;
  // The state folder of the reverse replication, if that was set up.
  std::string reverse_state;
};

// Works whether or not the apply and its capture are running.
CutoverResult cut_over(const Setup& setup, const ApplyConfig& apply, const CutoverOptions& options,
                       Clock& clock, const std::stop_token& stop);

}  // namespace tandem
