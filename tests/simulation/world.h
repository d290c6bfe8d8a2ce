#pragma once

#include <deque>
#include <memory>
#include <string>

#include "disk.h"
#include "oracle.h"
#include "server.h"
#include "transport/frame.h"

namespace tandem::simulation {

// One connection between the two hosts.
struct Line {
  std::deque<WireMessage> outward;
  std::deque<WireMessage> back;
  bool is_broken = false;
};

// All that outlives Tandem's processes, and the promises that are checked as they run.
class World {
 public:
  World(uint64_t seed, const Scenario& chosen);

  // Keeps the first.
  void note_violation(const std::string& what);
  // An error that an operator would have to do more about than resume the stage is a violation.
  void note_error(const std::exception& error);
  // A power cut now must leave the trail whole up to there.
  void check_durable(const Disk& disk, const std::string& trail, Position position);
  // As an application on the target would, once the first copy is whole.
  void write_behind_apply();

  Scenario scenario;
  Dice dice;
  Scheduler scheduler{dice};
  Server source_server{scheduler, dice};
  Server target_server{scheduler, dice};
  Server network{scheduler, dice};
  SourceDatabase source{source_server, first_tables(scenario, dice)};
  TargetDatabase target{target_server, {empty_target(scenario)}};
  Oracle oracle{scenario, source};
  // The host of the capture, the apply and the send; and that of the receive.
  std::unique_ptr<Disk> near_disk = std::make_unique<Disk>(dice);
  std::unique_ptr<Disk> far_disk = std::make_unique<Disk>(dice);
  // The sender's latest, until the receiver takes it.
  std::shared_ptr<Line> calling;

  // How far the far host's consumer has found the source's very transactions in its trail.
  std::optional<Position> consumed;
  // Set once a row of the target has been spoilt on purpose, and then once validation has found that.
  bool is_spoilt = false;
  bool has_found_spoilt_row = false;
  uint64_t rows_settled = 0;
  std::string violation;

 private:
  void check_commit(const TargetDatabase::State& next);
};

constexpr const char* config_path = "/tandem.toml";
constexpr const char* near_trail = "/state/trails/capture";
constexpr const char* far_trail = "/state/trails/received";

}  // namespace tandem::simulation
