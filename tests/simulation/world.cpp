#include "world.h"

#include "base/log.h"
#include "engine.h"
#include "trail/trail_writer.h"

namespace tandem::simulation {
namespace {

// The least limit, so that a short run fills the trail and goes through many segments.
constexpr const char* config = R"(
  state_dir = "/state"
  [database.source]
  url = "memory://host/source"
  [database.target]
  url = "memory://host/target"
  [capture.capture]
  database = "source"
  trail_limit = "64kB"
  [apply.apply]
  trail = "capture"
  database = "target"
  [send.send]
  trail = "capture"
  to = "127.0.0.1:1"
)";

}  // namespace

World::World(uint64_t seed) : dice(seed) {
  serve_urls_from(source, target);
  near_disk->replace_file(config_path, config);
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

void World::check_commit(const TargetDatabase::State& next) {
  if (next.position < target.committed.position) note_violation("the target's position went back");
  // Until the last snapshot is passed, the ranges of the first copy stand at different positions.
  if (is_spoilt || !next.position || next.position < source.last_snapshot) return;
  if (next.tables != source.tables_at(*next.position)) {
    note_violation(
        fmt::format("the target's rows are not those of its position, {}", next.position->to_string()));
  }
}

}  // namespace tandem::simulation
