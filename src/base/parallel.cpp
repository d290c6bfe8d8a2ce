#include "base/parallel.h"

#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/log.h"

namespace tandem {

void run_in_parallel(size_t workers, const std::stop_token& stop,
                     const std::function<void(size_t, const std::stop_token&)>& work) {
  if (workers == 1) return work(0, stop);
  std::stop_source shared_stop;
  const std::stop_callback pass_on(stop, [&] { shared_stop.request_stop(); });
  std::once_flag first;
  std::exception_ptr failure;
  {
    std::vector<std::jthread> threads;
    threads.reserve(workers);
    for (size_t worker = 0; worker < workers; ++worker) {
      threads.emplace_back([&, worker, label = log::thread_label()] {
        log::set_thread_label(label);
        try {
          work(worker, shared_stop.get_token());
        } catch (...) {
          std::call_once(first, [&] { failure = std::current_exception(); });
          shared_stop.request_stop();
        }
      });
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tandem
