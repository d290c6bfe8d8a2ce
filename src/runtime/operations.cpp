#include "runtime/operations.h"

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "capture/capture.h"
#include "copy/schema_follower.h"
#include "kafka/consumer.h"
#include "runtime/apply_role.h"
#include "runtime/capture_stage.h"
#include "runtime/engines.h"
#include "runtime/publish_stage.h"
#include "runtime/run_setup.h"
#include "runtime/takeover.h"
#include "trail/trail_reader.h"

namespace tandem {
namespace {

template <typename Condition>
void wait_for_stage(const StageFolder& folder, Clock& clock, Condition has_obeyed) {
  const Duration deadline = clock.elapsed() + 30s;
  for (; folder.is_running(); clock.sleep(20ms, {})) {
    if (const auto status = folder.read_status(); status && has_obeyed(*status)) return;
    if (clock.elapsed() > deadline) {
      throw transient_error(fmt::format("{} has been told, but has not answered yet", folder.name()));
    }
  }
}

std::string describe_transaction(const Trail& trail, Position position) {
  constexpr uint64_t most_shown = 20;
  TrailReader reader(trail, {position.ordinal - 1, position.notation});
  const TransactionHeader* transaction = reader.next_transaction(position);
  if (transaction == nullptr) {
    throw usage_error(fmt::format("the trail has no transaction at position {}", position.to_string()));
  }
  const std::string heading = transaction->describe();
  std::string lines;
  uint64_t changes = 0;
  while (const Change* change = reader.next_change()) {
    if (++changes <= most_shown) lines += "\n  " + change->describe();
  }
  return fmt::format("{}, with {}:{}{}", heading, counted(changes, "change"), lines,
                     changes > most_shown ? "\n  ..." : "");
}

// One stage on its way out.
class Removal {
 public:
  Removal(const Setup& setup, const std::string& name)
      : setup_(setup), folder_(setup.stage(name)), lock_(folder_.lock()), identity_(folder_.identity()) {}

  std::string describe(bool force) {
    if (!identity_) return {};
    std::vector<std::string> objects;
    try {
      objects = connect();
    } catch (const Error& error) {
      if (!force) {
        throw Error(error.kind(), error.what(), error.fix() + "; or forget the stage anyway with --force");
      }
      source_.reset();
      target_.reset();
      releases_.clear();
      objects = {fmt::format("nothing in its database, which keeps what was installed: {}", error.what())};
    }
    if (const Trail trail = setup_.trail(folder_.name()); trail.exists()) {
      objects.emplace_back("its trail, with any changes in it that are not applied yet");
    }
    objects.emplace_back("its state");
    return fmt::format("\n{} {} on {}:\n  {}", identity_->kind, folder_.name(), identity_->address,
                       join(objects, "\n  "));
  }

  void carry_out() {
    if (source_) source_->uninstall();
    for (const auto& release : releases_) release();
    if (target_) target_->uninstall();
    setup_.trail(folder_.name()).remove();
    for (const std::vector<std::string>& names : {setup_.config().stage_names(), setup_.orphaned_stages()}) {
      for (const std::string& name : names) setup_.trail(name).remove_cursors_of(folder_.name());
    }
    folder_.remove();
  }

 private:
  // Where the stage installed itself, even if the config has since changed. Only the config has the password.
  DatabaseUrl url() const {
    const std::string address = identity_.value_or(StageIdentity()).address;
    const Config& config = setup_.config();
    const auto capture = std::ranges::find(config.captures, folder_.name(), &CaptureConfig::name);
    if (capture != config.captures.end() && capture->database.url().address == address) {
      return capture->database.url();
    }
    const auto apply = std::ranges::find(config.applies, folder_.name(), &ApplyConfig::name);
    if (apply != config.applies.end() && apply->database.url().address == address) {
      return apply->database.url();
    }
    return DatabaseUrl::parse(address, ".");
  }

  std::vector<std::string> claims_in_kafka() {
    std::vector<std::string> claims;
    const auto claim = [&](const KafkaEndpoint& kafka, const std::string& what,
                           std::function<void()> release) {
      KafkaConsumer(kafka, kafka.topic, 5s).cluster_id({});
      claims.push_back(what + "; the topics stay");
      releases_.push_back(std::move(release));
    };
    for (const SendConfig& send : setup_.config().sends) {
      if (!send.link.kafka || (send.name != folder_.name() && send.trail != folder_.name())) continue;
      claim(*send.link.kafka, "its claim to " + send.link.describe(),
            [&send, id = setup_.stage(send.trail).id()] { give_up_topic(send, id); });
    }
    if (const PublishConfig* publish = setup_.config().find_publisher(folder_.name());
        publish != nullptr && publish->kafka) {
      claim(*publish->kafka, "its position in Kafka",
            [&setup = setup_, publish] { forget_publisher(setup, *publish); });
    }
    return claims;
  }

  std::vector<std::string> connect() {
    const std::string kind = identity_.value_or(StageIdentity()).kind;
    if (kind == "validate" || kind == "receive") return {};
    if (kind == "send" || kind == "publish") return claims_in_kafka();
    const DatabaseUrl database = url();
    if (identity_ && identity_->kind == "capture") {
      CaptureSetup installed{.name = folder_.name(), .id = folder_.id()};
      const CaptureConfig* capture = setup_.config().find_capture(folder_.name());
      if (capture != nullptr && capture->standby) installed.standby = capture->standby->url();
      source_ = engine_for(database).open_source(database, installed, {});
      std::vector<std::string> objects = source_->installed_objects();
      std::ranges::move(claims_in_kafka(), std::back_inserter(objects));
      return objects;
    }
    target_ = engine_for(database).open_target(database, folder_.id(), {});
    std::vector<std::string> objects = target_->installed_objects();
    const auto is_own = [&](const TargetRecord& record) { return record.apply_id == folder_.id(); };
    if (const size_t parked = ErrorQueue(*target_, folder_.id()).list().size(); parked > 0) {
      objects.push_back(fmt::format("its error queue, with {} that the target will never get",
                                    counted(parked, "transaction")));
    }
    if (std::ranges::any_of(target_->read_records("step"), is_own)) {
      objects.emplace_back("the rest of its copy, which has not finished: the target lacks rows or indexes");
    }
    return objects;
  }

  const Setup& setup_;
  StageFolder folder_;
  std::unique_ptr<FileLock> lock_;
  std::optional<StageIdentity> identity_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Target> target_;
  std::vector<std::function<void()>> releases_;
};

}  // namespace

void pause_stage(const Setup& setup, const std::string& name, Clock& clock) {
  setup.config().require_stage(name);
  setup.create_state();
  const StageFolder folder = setup.stage(name);
  folder.set_paused(true);
  wait_for_stage(folder, clock, [](const StageStatus& status) {
    return status.state == StageState::paused && status.progress.held_because.empty();
  });
}

void resume_stage(const Setup& setup, const std::string& name, Clock& clock) {
  setup.config().require_stage(name);
  if (!setup.has_state()) return;
  const StageFolder folder = setup.stage(name);
  folder.set_paused(false);
  folder.nudge();
  wait_for_stage(folder, clock, [](const StageStatus& status) {
    return status.state != StageState::paused || !status.progress.held_because.empty();
  });
}

void decide_on_ddl(const Setup& setup, const ApplyConfig& apply, bool makes_them) {
  const StageFolder folder = setup.stage(apply.name);
  const StageStatus status = folder.read_status().value_or(StageStatus());
  const auto target = setup.open_target(apply, {});
  if (const auto position = status.progress.stopped_at) {
    TrailReader reader(setup.trail(apply.trail), {position->ordinal - 1, position->notation});
    const TransactionHeader* transaction = reader.next_transaction(position);
    if (transaction != nullptr && transaction->has_ddl) {
      return record_ddl_decision(*target, *position, makes_them);
    }
  } else if (OwedDdl owed(*target, folder.id(), false); status.state == StageState::failed && !owed.empty()) {
    if (makes_them) return;
    target->begin({.epoch = target->current_epoch()});
    owed.clear();
    return target->commit();
  }
  throw usage_error(fmt::format("no schema change has stopped {}", apply.name),
                    "`tandem status` shows what it is doing");
}

void accept_rules(const Setup& setup, const ApplyConfig& apply) {
  const auto target = setup.open_target(apply, {});
  if (!target->read_position()) {
    throw usage_error(fmt::format("{} has not made its first copy", apply.name), "run it");
  }
  if (!target->try_lock()) {
    throw usage_error(fmt::format("{} is at work, so its rules have not changed", apply.name),
                      "a config takes effect at the next start");
  }
  CopyRecords records(*target, setup.stage(apply.name).id());
  target->begin({.epoch = target->current_epoch()});
  StoredCopies copies = records.read_copies();
  for (auto& [name, copy] : copies.direct) {
    copy.placement.is_open = copy.placement.is_open || copy.is_live();
    records.write_copy(copy);
  }
  target->commit();
}

bool request_recopy(const Setup& setup, const TrailUse& apply, const std::vector<std::string>& patterns,
                    const Confirm& confirm) {
  if (!setup.has_state()) {
    throw usage_error("this setup has not run yet", "`tandem run` makes the first copy");
  }
  if (setup.config().find_send(apply.name) != nullptr) {
    throw usage_error(apply.name + " is a send, and makes no copies",
                      "run `tandem recopy` on the host of the apply");
  }
  std::vector<TableAliases> candidates;
  std::set<TableName> tables;
  std::vector<std::string> names;
  const TableFilter of_apply = filter_for(apply.tables);
  const TableFilter asked(patterns, {});
  for (const CapturedTable& table : setup.trail(apply.trail).read_manifest().value_or(Manifest()).tables) {
    if (!of_apply.selects(table.aliases)) continue;
    candidates.push_back(table.aliases);
    if (patterns.empty() || !asked.selects(table.aliases)) continue;
    tables.insert(table.schema.name);
    names.push_back(table.schema.name.to_string());
  }
  asked.require_matches(candidates);
  const ApplyConfig* writer = setup.config().find_apply(apply.name);
  const std::string warning = writer != nullptr && Topology(setup.config()).is_in_loop(*writer)
                                  ? " Writes to them on the target that have not reached the source by then "
                                    "are lost there: stop such writes, and `tandem wait` first."
                                  : "";
  const std::string chosen = patterns.empty() ? "every table" : name_some(names);
  if (!confirm(
          writer == nullptr
              ? fmt::format("This publishes all the rows of {} again.", chosen)
              : fmt::format(
                    "This replaces the rows of {} on the target of {} with a new copy from the source.{}",
                    chosen, apply.name, warning))) {
    return false;
  }
  setup.stage(apply.name).request_recopy(tables);
  setup.stage(apply.name).nudge();
  return true;
}

bool skip_transaction(const Setup& setup, const ApplyConfig& apply, Position position,
                      const Confirm& confirm) {
  const StageFolder folder = setup.stage(apply.name);
  const auto stopped_at = folder.read_status().value_or(StageStatus()).progress.stopped_at;
  if (!stopped_at) {
    throw usage_error(fmt::format("no transaction has stopped {}", apply.name),
                      "`tandem status` shows what it is doing");
  }
  if (*stopped_at != position) {
    throw usage_error(fmt::format("{} stopped at position {}, not {}", apply.name, stopped_at->to_string(),
                                  position.to_string()),
                      "only the transaction that stopped it can be skipped");
  }
  const std::string summary = describe_transaction(setup.trail(apply.trail), *stopped_at);
  const auto target = setup.open_target(apply, {});
  if (!confirm("The target will never get the " + summary)) return false;
  record_skip(*target, *stopped_at, summary);
  folder.nudge();
  return true;
}

bool tear_down(const Setup& setup, std::vector<std::string> names, bool force, const Confirm& confirm) {
  const std::vector<std::string> orphans = setup.orphaned_stages();
  for (const std::string& name : names) {
    if (std::ranges::count(orphans, name) == 0) setup.config().require_stage(name);
  }
  if (!setup.has_state()) return true;
  if (names.empty()) {
    names = setup.config().stage_names();
    names.insert(names.end(), orphans.begin(), orphans.end());
  }
  std::vector<Removal> removals;
  std::string what;
  for (const std::string& name : std::set<std::string>(names.begin(), names.end())) {
    what += removals.emplace_back(setup, name).describe(force);
  }
  if (!what.empty() && !confirm("This removes the following. Your tables and their rows stay." + what)) {
    return false;
  }
  for (Removal& removal : removals) removal.carry_out();
  setup.remove_state_if_unused();
  return true;
}

std::optional<Position> prepare_capture(const Setup& setup, const CaptureConfig& capture,
                                        const std::optional<std::string>& command, Clock& clock,
                                        const std::stop_token& stop) {
  if (capture.receive)
    throw usage_error(capture.name + " is received", "run `tandem prepare` on the capture's host");
  if (report_preflight(check_setup(setup, {capture.name}, stop)) != RunOutcome::done) return std::nullopt;
  setup.create_state();
  const StageFolder folder = setup.stage(capture.name);
  // A capture that is running has installed itself, and a snapshot is all that is needed.
  const auto lock = folder.is_running() ? nullptr : folder.lock();
  if (lock) {
    setup.remember_config();
    establish_identity(setup, capture.name, stop);
  }
  const auto source = setup.open_source(capture, capture.name, stop, true);
  if (lock) {
    const CaptureSettings settings = capture_settings(setup, capture, false);
    ProgressBoard unread;
    const Capture installed(*source, setup.trail(capture.name), settings, unread, clock, stop);
  }
  if (!setup.trail(capture.name).manifest_digest()) {
    throw transient_error("the capture is still starting", "try again in a moment");
  }

  const auto snapshot = source->take_snapshot();
  if (command) {
    const Program shell{.arguments = {"/bin/sh", "-c", *command},
                        .environment = {{"TANDEM_SNAPSHOT", snapshot->share()},
                                        {"TANDEM_POSITION", snapshot->position().to_string()}},
                        .show_output = true};
    if (const int status = run_program(shell, stop).exit_status; status != 0) {
      throw operator_error(fmt::format("the command given with --exec ended with status {}", status),
                           "mend it and run `tandem prepare` again");
    }
  }
  return snapshot->position();
}

}  // namespace tandem
