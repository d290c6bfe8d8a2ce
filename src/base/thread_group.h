#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <stop_token>
#include <thread>

namespace tandem {

// A changing set of threads. The destructor stops and joins those still running. Not thread-safe.
class ThreadGroup {
 public:
  // An exception from `work` is only written to the debug log.
  void start(std::function<void(const std::stop_token&)> work);
  size_t size();
  ~ThreadGroup();

 private:
  struct Member {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  std::list<Member> members_;
};

}  // namespace tandem
