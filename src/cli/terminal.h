#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/position.h"
#include "model/settings/database_url.h"

namespace tandem::cli {

enum class Reloading { no, yes };

// From now on SIGINT and SIGTERM request this stop, and a second one ends the process at once. So does
// SIGHUP, unless it asks for a reload. Call it before any thread is started.
std::stop_token stop_on_signal(Reloading reloading = Reloading::no);
// Whether one has been asked for since the last call.
bool take_reload_signal();

// Shows `what` and asks. Throws a usage error if nobody is there to answer.
bool confirm(const std::string& what, bool answered_yes);

// In aligned columns, on standard output.
void print_table(const std::vector<std::vector<std::string>>& rows);

// With its percentage.
std::string progress_bar(double fraction);

// `role` and `option` are for the error.
DatabaseUrl parse_url(const std::string& text, std::string_view role);
Duration parse_timeout(const std::string& text);
Position parse_position(const std::string& text, std::string_view option);

}  // namespace tandem::cli
