#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "runtime/setup/setup.h"

namespace tandem {

// Waits until everything that the sources have committed so far is applied. Returns what is still
// missing when the time is up, or when waiting has become pointless; nothing on success.
std::vector<std::string> wait_until_applied(const Setup& setup, Duration timeout, Clock& clock,
                                            const std::stop_token& stop, const std::string& only_apply = {});

}  // namespace tandem
