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
  // It has not been set up yet.
  bool is_new = false;
  // Its problems must not keep the other stages from running.
  bool is_dispensable = false;
  Diagnostics diagnostics;
};

// Whether the sources of received trails are asked too, which takes a route that is up.
enum class Reach { this_host, along_routes };

// Examines those stages and their databases, and changes nothing.
std::vector<StageReport> check_setup(const Setup& setup, const std::vector<std::string>& stages,
                                     const std::stop_token& stop, Reach reach = Reach::along_routes);

// For an apply of a received trail, which could not be checked in full at the start: throws what `check`
// would refuse, unless it has made its first copy.
void require_fit_for_first_copy(const Setup& setup, const ApplyConfig& apply, const std::stop_token& stop);

// For tables that join while the apply runs: throws what `check` would refuse about its rules and routes.
void require_sound_routes(const Setup& setup, const ApplyConfig& apply, const std::stop_token& stop);

}  // namespace tandem
