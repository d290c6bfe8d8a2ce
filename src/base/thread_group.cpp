#include "base/thread_group.h"

#include <utility>

#include "base/log.h"

namespace tandem {

void ThreadGroup::start(std::function<void(const std::stop_token&)> work) {
  size();
  Member& member = members_.emplace_back();
  member.thread = std::jthread(
      [&member, work = std::move(work), label = log::thread_label()](const std::stop_token& stop) mutable {
        log::set_thread_label(label);
        try {
          std::exchange(work, nullptr)(stop);
        } catch (const std::exception& error) {
          log::debug("{}", error.what());
        }
        member.is_done = true;
      });
}

size_t ThreadGroup::size() {
  members_.remove_if([](const Member& member) { return member.is_done.load(); });
  return members_.size();
}

ThreadGroup::~ThreadGroup() {
  for (Member& member : members_) member.thread.request_stop();
}

}  // namespace tandem
