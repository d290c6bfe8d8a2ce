#pragma once

#include <gtest/gtest.h>

#include "capture/capture.h"
#include "memory/engine.h"
#include "simulation/disk.h"
#include "support.h"
#include "trail/trail_reader.h"

namespace tandem::capture_tests {

using Lines = std::vector<std::string>;

// Lets a test act at the start of each read of the log, and cut the connection.
struct ScriptedServer : memory::Server {
  Travel connect(const std::stop_token&) override {
    return [this] {
      if (--crossings_left == 0) throw transient_error("the connection is lost");
    };
  }
  void wait_until(const std::function<bool()>&) override { on_read(); }

  int crossings_left = -1;
  std::function<void()> on_read;
};

// A capture of the tables "one" and "two", with its disk and its clock in memory.
class Captured : public testing::Test {
 protected:
  // One attempt, which is stopped after that many reads of 400 ms. Returns its error, if it had one.
  std::string run(
      int reads = 1, const std::function<void(int read)>& before_read = [](int) {}) {
    std::stop_source stop;
    int read = 0;
    server.on_read = [&] {
      before_read(++read);
      clock.sleep(400ms, {});
      if (read == reads) stop.request_stop();
    };
    const auto connection = memory::connect_as_source(source, settings.setup, {});
    CaptureLink link;
    ProgressBoard board;
    try {
      Capture(*connection, trail, settings, board, clock, stop.get_token()).run(link);
    } catch (const Stopped&) {
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  }

  void commit_row(const std::string& table, int64_t key, const std::string& value) {
    source.insert(table, key, {{"v", value}});
    source.commit();
  }

  Lines in_trail() const {
    Transcript transcript;
    TrailReader reader(trail, trail.oldest_segment().start.position);
    while (const TransactionHeader* header = reader.next_transaction()) {
      transcript.begin(*header);
      while (const Change* change = reader.next_change()) transcript.add(*change);
    }
    return transcript.lines;
  }

  Manifest manifest() const { return trail.read_manifest().value(); }

  Lines in_manifest() const {
    Lines names;
    for (const CapturedTable& table : manifest().tables) names.push_back(table.schema.name.name);
    return names;
  }

  simulation::Dice dice{1};
  simulation::Scheduler clock{dice};
  simulation::Disk disk{dice};
  Trail trail{disk, "/trail"};
  ScriptedServer server;
  memory::SourceDatabase source{server, {{"one", {1, {"v"}}}, {"two", {2, {"v"}}}}};
  CaptureSettings settings{.setup = {.name = "capture", .id = "c1"}, .trail_limit_bytes = gibibyte};
};

}  // namespace tandem::capture_tests
