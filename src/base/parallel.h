#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

namespace tandem {

// Runs `work(worker, stop)` on `workers` threads and waits for all of them. The first failure stops
// the others and is rethrown.
void run_in_parallel(size_t workers, const std::stop_token& stop,
                     const std::function<void(size_t, const std::stop_token&)>& work);

}  // namespace tandem
