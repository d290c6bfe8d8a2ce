// runtime/preflight/ holds the checks of `tandem check`, which also run before stages start. They report
// diagnostics and change nothing. Start with check_setup().
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "connector/diagnostics.h"
#include "runtime/setup/setup.h"

namespace tandem {

struct StageReport {
  std::string stage;
  // Like "capture of 12 tables from postgresql://north/shop".
  std::string summary;
  // The stage has not been set up yet.
  bool is_new = false;
  // This stage's problems must not keep the other stages from running.
  bool is_dispensable = false;
  Diagnostics diagnostics;
};

// Whether to query the sources of received trails too, which needs their senders to be connected.
enum class Reach { this_host, along_routes };

// Examines those stages and their databases, and changes nothing.
std::vector<StageReport> check_setup(const Setup& setup, const std::vector<std::string>& stages,
                                     const std::stop_token& stop, Reach reach = Reach::along_routes);

// An apply of a received trail cannot be checked in full at startup. This throws what `check` would refuse,
// unless the apply has already made its first copy.
void require_fit_for_first_copy(const Setup& setup, const ApplyConfig& apply, const std::stop_token& stop);

// For tables that join while the apply runs: throws what `check` would refuse about its rules and routes.
void require_sound_routes(const Setup& setup, const ApplyConfig& apply, const std::stop_token& stop);

}  // namespace tandem
