#pragma once

#include <gtest/gtest.h>

#include <utility>

#include "base/text.h"
#include "engines/postgres/postgres.h"
#include "publish/event_outlet.h"
#include "publish/table_events.h"
#include "support.h"

namespace tandem::publish_tests {

using Lines = std::vector<std::string>;

inline EventSource source_of(const Engine& engine) {
  return {std::string(engine.traits.name), "north", engine.portability.type_of, engine.events};
}

// What stands between the first `start` and the next `end`.
inline std::string between(const std::string& all, const std::string& start, const std::string& end) {
  const size_t found = all.find(start);
  if (found == std::string::npos) return "(no " + start + ")";
  const size_t first = found + start.size();
  return all.substr(first, all.find(end, first) - first);
}

struct Recorded {
  // "op before after".
  std::string change() const {
    if (value == "-") return "tombstone";
    return between(value, R"("op":")", "\"") + " " + between(value, R"("before":)", R"(,"after")") + " " +
           between(value, R"("after":)", R"(,"source")");
  }

  std::string topic;
  // "-" where there is none.
  std::string key;
  std::string value;
  std::string header;
};

// Like Kafka, it shows consumers only what was committed, together with the bookmark.
struct RecordingOutlet : EventOutlet {
  Bookmark open() override {
    sent.clear();
    return bookmark;
  }
  void send(const Event& event) override {
    sent.push_back(
        {event.topic, std::string(event.key.value_or("-")), std::string(event.value.value_or("-")),
         event.other_key ? fmt::format("{}={}", event.other_key->first, event.other_key->second) : "-"});
  }
  void commit(const Bookmark& reached) override {
    if (commits_until_failure-- == 0) throw transient_error("the brokers have gone");
    for (const Recorded& event : std::exchange(sent, {})) committed.push_back(event.change());
    bookmark = reached;
  }
  bool keeps_truncate_in_order(const std::string& /*topic*/) override { return takes_truncates; }

  std::vector<Recorded> sent;
  Lines committed;
  Bookmark bookmark;
  // Negative for never.
  int commits_until_failure = -1;
  bool takes_truncates = true;
};

// Never sleeps, and ends a loop that has waited often enough.
struct SteppingClock : Clock {
  int64_t wall_time_us() override { return 1'700'000'009'123'456; }
  Duration elapsed() override { return now += step; }
  void sleep(Duration /*duration*/, const std::stop_token& /*stop*/) override {}
  void wait(EventCount& /*wakeups*/, uint64_t /*seen*/, Duration /*at_most*/,
            const std::stop_token& /*stop*/) override {
    if (waits_left-- == 0) throw Stopped();
  }

  Duration now{};
  Duration step{};
  int waits_left = 0;
};

}  // namespace tandem::publish_tests
