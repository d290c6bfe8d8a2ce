#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/position.h"
#include "model/settings/database_url.h"

namespace tandem::cli {

enum class Reloading { no, yes };

// SIGINT and SIGTERM request the returned stop, and a second signal exits at once. SIGHUP does the same,
// unless `reloading` makes it a reload request. Call before any thread starts, so that all inherit the signal
// mask.
std::stop_token stop_on_signal(Reloading reloading = Reloading::no);
// Whether SIGHUP has asked for a reload since the last call.
bool take_reload_signal();

// Shows `what` and asks. Throws a usage error if nobody is there to answer.
bool confirm(const std::string& what, bool answered_yes);

// In aligned columns, on standard output.
void print_table(const std::vector<std::vector<std::string>>& rows);

// With its percentage.
std::string progress_bar(double fraction);

// `role` and `option` name the argument in error messages.
DatabaseUrl parse_url(const std::string& text, std::string_view role);
Duration parse_timeout(const std::string& text);
Position parse_position(const std::string& text, std::string_view option);

}  // namespace tandem::cli
