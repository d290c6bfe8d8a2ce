#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <stop_token>
#include <thread>

namespace tandem {

// Threads that come and go. Its end stops and awaits those that are left. For one thread.
class ThreadGroup {
 public:
  // Nothing that the work throws goes further than the debug log.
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
