#pragma once

#include <functional>
#include <stop_token>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace tandem {

// A stop token that fires after `length`, or as soon as `stop` does.
class Deadline {
 public:
  Deadline(Clock& clock, Duration length, const std::stop_token& stop)
      : pass_on_(stop, [this] { source_.request_stop(); }),
        alarm_([this, &clock, length](const std::stop_token& done) {
          try {
            clock.sleep(length, done);
            source_.request_stop();
          } catch (const Stopped&) {
            return;
          }
        }) {}

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> pass_on_;
  std::jthread alarm_;
};

}  // namespace tandem
