#pragma once

namespace tandem::cli {

// Returns the exit status.
int run(int argument_count, const char* const* arguments);

}  // namespace tandem::cli
