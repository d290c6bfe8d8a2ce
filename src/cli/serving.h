#pragma once

#include <stop_token>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace tandem::cli {

// The command line wins over the config.
void configure_log(log::Settings settings, const Arguments& arguments);

// Runs the setup's stages, with its dashboard if it has one, until they end or `stop`.
Exit serve(const Setup& setup, const Arguments& arguments, Reloading reloading, const std::stop_token& stop);

}  // namespace tandem::cli
