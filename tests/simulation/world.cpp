#include "world.h"

#include "base/log.h"
#include "memory/engine.h"
#include "trail/trail_writer.h"

namespace tandem {
namespace {

simulation::Dice* dice_of_run = nullptr;

}  // namespace

// The linker takes this in place of Tandem's own, which has an object file to itself.
uint64_t random_number() { return dice_of_run->any(); }

}  // namespace tandem

namespace tandem::simulation {

World::World(uint64_t seed, const Scenario& chosen) : scenario(chosen), dice(seed) {
  dice_of_run = &dice;
  memory::serve_urls_from(source, target);
  near_disk->replace_file(config_path, config_for(scenario));
  source.on_acknowledged = [this](Position position) { check_durable(*near_disk, near_trail, position); };
  target.on_commit = [this](const TargetDatabase::State& next) { check_commit(next); };
}

void World::note_violation(const std::string& what) {
  log::debug("violation: {}", what);
  if (violation.empty()) violation = fmt::format("at {} ms: {}", scheduler.elapsed() / 1ms, what);
}

void World::note_error(const std::exception& error) {
  log::debug("at {} ms: {}", scheduler.elapsed() / 1ms, error.what());
  const auto* known = dynamic_cast<const Error*>(&error);
  const bool is_injected = std::string_view(error.what()).ends_with(std::generic_category().message(EIO));
  if (is_injected || dynamic_cast<const Stopped*>(&error) != nullptr) return;
  if (known == nullptr || known->kind() != ErrorKind::transient) {
    note_violation(fmt::format("{} stopped: {}", log::thread_label(), error.what()));
  }
}

void World::check_durable(const Disk& disk, const std::string& trail, Position position) {
  try {
    const std::unique_ptr<Disk> left = disk.after_power_cut();
    const Trail found(*left, trail);
    // Up to the head, damage is reported. Beyond it, it would be cut off.
    if (found.head().position < position || TrailWriter(found, gibibyte).synced().position < position) {
      throw operator_error("it would end earlier");
    }
  } catch (const Error& error) {
    note_violation(fmt::format("position {} of {} was acknowledged before it was durable: {}",
                               position.to_string(), trail, error.what()));
  }
}

void World::write_behind_apply() {
  // A commit replaces the whole state, and would undo it.
  if (target.is_being_written() || target.committed.position < source.last_snapshot) return;
  const std::string table = dice.one_in(2) ? "one" : "two";
  const auto key = static_cast<int64_t>(dice.below(keys_in_table));
  auto& rows = target.committed.tables.at(table).rows;
  if (dice.one_in(3)) {
    rows.erase(key);
  } else {
    rows[key] = {{"v", fmt::format("stray {}", dice.any())}};
  }
  oracle.note_stray_write(target.committed.tables, table, key);
}

void World::check_commit(const TargetDatabase::State& next) {
  if (next.position < target.committed.position) note_violation("the target's position went back");
  // Until the last snapshot is passed, the ranges of the first copy stand at different positions.
  if (is_spoilt || !next.position || next.position < source.last_snapshot) return;
  if (const std::string wrong = oracle.judge(next); !wrong.empty()) {
    note_violation(fmt::format("{}, {}", wrong, next.position->to_string()));
  }
}

}  // namespace tandem::simulation
