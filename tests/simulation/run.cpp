#include "run.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "hosts.h"
#include "trail/trail_reader.h"

namespace tandem::simulation {
namespace {

// Writes on the source while faults strike, then lets all calm down and checks the end.
class Run {
 public:
  struct Host {
    std::unique_ptr<Disk>& disk;
    void (Process::*run)();
    std::optional<Process> process;
    // Set by a file operation, which then never happens.
    std::optional<Strike> doom;
  };
  // Says what strikes a file operation.
  using Fate = std::function<std::optional<Strike>(bool needs_room)>;

  Run(uint64_t seed, const Scenario& scenario) : world(seed, scenario) {}

  Outcome play(uint64_t commits, Duration longest_pause, const std::function<void()>& between_commits) {
    for (Host& host : hosts) start(host);
    for (; commits > 0 && world.violation.empty(); --commits) {
      await([] { return false; }, world.dice.up_to(longest_pause));
      // During the first copy, a truncate or a schema change calls for a later one, whose thread is not the
      // scheduler's.
      commit_something(world.source, world.scenario, world.dice, world.scheduler.wall_time_us(),
                       world.target.committed.position.has_value());
      if (world.dice.one_in(world.scenario.stray_odds())) world.write_behind_apply();
      between_commits();
    }
    calm_down();
    expect("the target and the far trail never caught up", [&] { return has_caught_up(); });
    fate = {};
    check_that_damage_is_reported();
    // A commit replaces the whole state, and would undo it.
    expect("a transaction on the target never ended", [&] { return !world.target.is_being_written(); });
    world.is_spoilt = true;
    memory::Table& spoilt = world.target.committed.tables.at("one");
    spoilt.rows[world.scenario.key_to_spoil()][spoilt.columns.front()] += "spoilt";
    expect("validation never found a wrong row", [&] { return world.has_found_spoilt_row; });
    for (Host& host : hosts) host.process.reset();
    world.oracle.tally["batches written side by side"] = world.target.overlaps;
    return {world.violation, world.scheduler.fingerprint, faults, world.rows_settled, world.oracle.tally};
  }

  void restart(Host& host, Strike strike) {
    log::debug("at {} ms: {}", world.scheduler.elapsed() / 1ms,
               strike == Strike::kill ? "kill" : "power cut");
    host.process.reset();
    if (strike == Strike::power_cut) host.disk = host.disk->after_power_cut();
    start(host);
  }

  World world;
  std::array<Host, 2> hosts{{{world.near_disk, &Process::run_near}, {world.far_disk, &Process::run_far}}};
  Fate fate;
  bool is_calm = false;
  uint64_t faults = 0;

 private:
  void start(Host& host) {
    host.doom.reset();
    host.disk->before_operation = [this, &host](bool needs_room) { return meet_fate(host, needs_room); };
    std::invoke(host.run, host.process.emplace(world));
  }

  DiskFault meet_fate(Host& host, bool needs_room) {
    world.scheduler.take_time();
    const std::optional<Strike> strike = fate ? fate(needs_room) : std::nullopt;
    if (!strike) return DiskFault::none;
    ++faults;
    if (strike == Strike::io_error) return DiskFault::io_error;
    if (strike == Strike::full_disk) return DiskFault::full;
    if (strike == Strike::short_write) return DiskFault::short_write;
    host.doom = strike;
    while (true) world.scheduler.sleep(1h, {});
  }

  bool await(const std::function<bool()>& condition, Duration at_most) {
    const auto is_doomed = [](const Host& host) { return host.doom.has_value(); };
    const auto is_over = [&] { return condition() || !world.violation.empty(); };
    for (const Duration end = world.scheduler.elapsed() + at_most;
         !is_over() && world.scheduler.elapsed() < end;) {
      world.scheduler.wait_until([&] { return is_over() || std::ranges::any_of(hosts, is_doomed); },
                                 end - world.scheduler.elapsed());
      for (Host& host : hosts) {
        if (host.doom) restart(host, *host.doom);
      }
    }
    return condition();
  }

  void expect(const std::string& otherwise, const std::function<bool()>& condition) {
    if (!await(condition, 5min)) world.note_violation(otherwise);
  }

  void calm_down() {
    is_calm = true;
    world.scheduler.stall_odds = 0;
    for (Server* server : {&world.source_server, &world.target_server, &world.network}) server->cut_odds = 0;
  }

  // Each commit on the target has been held against its position already.
  bool has_caught_up() const {
    const SourceDatabase& source = world.source;
    const std::optional<Position> applied = world.target.committed.position;
    return source.held_from == source.end && world.consumed == source.end && applied &&
           source.after(*applied) == source.log.end() &&
           world.oracle.are_right(world.target.committed.tables, source.end);
  }

  void check_that_damage_is_reported() {
    if (!world.violation.empty()) return;
    const std::unique_ptr<Disk> disk = world.near_disk->after_power_cut();
    const Trail trail(*disk, near_trail);
    const Position start = trail.oldest_segment().start.position;
    const Head head = trail.head();
    const uint64_t first = trail.segment_numbers().front();
    const uint64_t segment = first + world.dice.below(head.segment - first + 1);
    const auto file = disk->open_to_write(trail.segment_path(segment));
    const uint64_t offset = world.dice.below(segment == head.segment ? head.offset : file->size());
    file->write_at(offset, std::string(1, static_cast<char>(file->read(offset, 1).front() ^ 4)));
    try {
      for (TrailReader reader(trail, start); reader.next_transaction() != nullptr;) {
      }
      world.note_violation(fmt::format("damage at byte {} of segment {} was passed over", offset, segment));
    } catch (const Error& error) {
      if (!std::string_view(error.what()).starts_with("the trail is damaged"))
        world.note_violation(error.what());
    }
  }
};

}  // namespace

Outcome run_with_chance(uint64_t seed) {
  Run run(seed, scenario_of(seed));
  World& world = run.world;
  Dice& dice = world.dice;
  // Each sort of fault is left out of some runs and frequent in others, so that none hides another.
  const auto odds = [&](uint64_t shortest) { return dice.one_in(3) ? 0 : shortest << dice.below(4); };
  world.scheduler.stall_odds = odds(500);
  const std::array servers = {&world.source_server, &world.target_server, &world.network};
  for (Server* server : servers) server->cut_odds = odds(60);
  if (dice.one_in(3)) world.target_server.slowest_row = 40ms;
  run.fate = [&, disk_odds = odds(150), death_odds = odds(300)](bool needs_room) -> std::optional<Strike> {
    if (run.is_calm) return std::nullopt;
    if (dice.one_in(death_odds)) return dice.one_in(2) ? Strike::kill : Strike::power_cut;
    if (!dice.one_in(disk_odds)) return std::nullopt;
    return static_cast<Strike>(dice.below(needs_room ? 3 : 1));
  };
  return run.play(100, dice.one_in(2) ? 150ms : 30ms, [&, crash_odds = odds(8), pause_odds = odds(4)] {
    Run::Host& host = run.hosts.at(dice.below(run.hosts.size()));
    if (dice.one_in(pause_odds)) host.process->interrupt_a_stage();
    if (!dice.one_in(crash_odds)) return;
    ++run.faults;
    if (dice.one_in(2)) return servers.at(dice.below(servers.size()))->crash(dice.up_to(1s));
    run.restart(host, dice.one_in(2) ? Strike::kill : Strike::power_cut);
  });
}

Outcome run_with_one_fault(Strike strike, uint64_t operation) {
  Run run(1, {});
  const bool needs_writing = strike == Strike::full_disk || strike == Strike::short_write;
  run.fate = [&](bool needs_room) {
    const bool is_due = (needs_room || !needs_writing) && --operation == 0;
    return is_due ? std::optional(strike) : std::nullopt;
  };
  return run.play(60, 10ms, [] {});
}

}  // namespace tandem::simulation
