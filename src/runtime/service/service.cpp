#include "runtime/service/service.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "runtime/service/run_setup.h"

namespace tandem {
namespace {

const std::string refusal_opening = "the config is not reloaded, and all goes on as it was: ";

// Certificates, keys and scripts are read when a stage starts, so a change to them needs a restart too.
uint64_t digest_of_stages(const Setup& setup) {
  const Config& config = setup.config();
  std::vector<std::string> paths = config.trail_keys;
  std::string inputs;
  put_fixed(inputs, config.stages_digest);
  const auto add_link = [&](const Link& link) {
    if (link.tls) paths.insert(paths.end(), {link.tls->certificate, link.tls->key, link.tls->authority});
  };
  const auto add_rules = [&](const StageRules& rules) {
    for (const HandlerRule& handler : rules.handlers) paths.push_back(handler.lua_path);
    if (!rules.context) return;
    for (const auto& [name, lookup] : rules.context->lookups) put_fixed(inputs, lookup.digest);
  };
  for (const CaptureConfig& capture : config.captures) {
    if (capture.receive) add_link(capture.receive->link);
    add_rules(capture.rules);
    for (const TrailUse& reader : config.readers_of(capture.name)) add_rules(reader.rules);
  }
  for (const SendConfig& send : config.sends) add_link(send.link);
  for (const std::string& path : paths) {
    try {
      if (!path.empty()) put_string(inputs, setup.files().read_file(path).value_or(""));
    } catch (const Error& error) {
      // Do not fail here: preflight reports an unreadable file, if a stage of this process needs it.
      put_string(inputs, error.what());
    }
  }
  return checksum(inputs);
}

// The stages of one setup, at work on a thread of their own.
class StageGroup {
 public:
  using Run = RunOutcome (*)(const Setup&, const RunOptions&, Clock&, const std::stop_token&);

  StageGroup(std::shared_ptr<const Setup> setup, RunOptions options, Run run, Clock& clock,
             const std::stop_token& stop)
      : setup_(std::move(setup)),
        digest_(digest_of_stages(*setup_)),
        stages_(stages_to_run(setup_->config(), options)),
        pass_stop_on_(stop, [this] { stop_.request_stop(); }) {
    options.on_status = [this, show = options.on_status](const std::vector<StageStatus>& stages) {
      has_begun_ = true;
      if (show) show(stages);
    };
    options.comes_back = [this](const std::string& stage) {
      return has_successors_ && std::ranges::count(successors_, stage) > 0;
    };
    outcome_ = std::async(std::launch::async, [this, options = std::move(options), run, &clock] {
      return run(*setup_, options, clock, stop_.get_token());
    });
  }
  StageGroup(const StageGroup&) = delete;
  StageGroup& operator=(const StageGroup&) = delete;
  // Destroying `outcome_` then waits for the stages to end.
  ~StageGroup() { stop_.request_stop(); }

  // Names the stages that will be started after this group ends. Call at most once.
  void hand_over_to(std::vector<std::string> successors) {
    successors_ = std::move(successors);
    has_successors_ = true;
  }

  const std::shared_ptr<const Setup>& setup() const { return setup_; }
  uint64_t digest() const { return digest_; }
  const std::vector<std::string>& stages() const { return stages_; }
  bool has_begun() const { return has_begun_; }
  bool ends_within(Duration time) const { return outcome_.wait_for(time) == std::future_status::ready; }
  // Waits for the stages, and rethrows any exception that ended them.
  RunOutcome take_outcome() { return outcome_.get(); }

 private:
  std::shared_ptr<const Setup> setup_;
  uint64_t digest_;
  std::vector<std::string> stages_;
  std::atomic<bool> has_begun_ = false;
  std::vector<std::string> successors_;
  std::atomic<bool> has_successors_ = false;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> pass_stop_on_;
  std::future<RunOutcome> outcome_;
};

class Service {
 public:
  Service(const RunOptions& options, const ServiceHooks& hooks, Clock& clock, std::stop_token stop)
      : options_(options), hooks_(hooks), clock_(clock), stop_(std::move(stop)) {}

  RunOutcome run(const std::shared_ptr<const Setup>& setup) {
    const std::stop_callback announce(stop_, [] { log::info("stopping"); });
    for (const std::string& stage : stages_to_run(setup->config(), options_)) {
      setup->stage(stage).require_not_running();
      handled_requests_.insert(setup->stage(stage).reload_request());
    }
    hooks_.adopt(setup);
    group_.emplace(setup, options_, run_setup, clock_, stop_);
    for (Interval trimming(clock_, 10s); !group_->ends_within(250ms);) {
      if (group_->has_begun() && !stop_.stop_requested()) handle_requests();
      // The C library keeps what each thread has freed, so every backlog would leave the process larger.
      if (trimming.due()) malloc_trim(0);
    }
    return group_->take_outcome();
  }

 private:
  void handle_requests() {
    std::vector<std::pair<StageFolder, std::string>> requests;
    for (const std::string& stage : group_->stages()) {
      const StageFolder folder = group_->setup()->stage(stage);
      try {
        const std::string word = folder.reload_request();
        if (!word.empty() && !handled_requests_.contains(word)) requests.emplace_back(folder, word);
      } catch (const Error& error) {
        log::debug("{}", error.what());
      }
    }
    if (!hooks_.is_signalled() && requests.empty()) return;
    std::string answer;
    try {
      answer = join(reload(), "\n");
    } catch (const Error& error) {
      answer = refusal_opening + error.cause_and_fix();
      log::write(log::Level::error, answer);
    } catch (const Stopped&) {
      return;
    }
    for (const auto& [folder, word] : requests) {
      handled_requests_.insert(word);
      try {
        folder.answer_reload(word, answer);
      } catch (const Error& error) {
        log::debug("{}", error.what());
      }
    }
  }

  // Returns what is left for the operator to do.
  std::vector<std::string> reload() {
    if (!hooks_.read_again) {
      throw usage_error("only a `tandem run` without --once reloads its config",
                        "stop Tandem, and start it again");
    }
    const std::shared_ptr<const Setup> earlier = group_->setup();
    const auto next = std::make_shared<const Setup>(hooks_.read_again());
    if (next->config().state_directory != earlier->config().state_directory) {
      throw usage_error("state_dir cannot change while Tandem runs",
                        "stop it, move the folder, and start it again");
    }
    if (digest_of_stages(*next) == group_->digest()) {
      hooks_.adopt(next);
      log::info("the config is reloaded; the stages are as they were");
      return {};
    }
    const std::vector<std::string> stages = stages_to_run(next->config(), options_);
    std::vector<std::string> operator_notes = require_fit_to_run(*next, stages, stop_);
    hooks_.adopt(next);
    group_->hand_over_to(stages);
    try {
      restart_stages(next);
    } catch (...) {
      group_.emplace(earlier, options_, run_checked_setup, clock_, stop_);
      hooks_.adopt(earlier);
      throw;
    }
    log::info("the config is reloaded, and the stages have started anew");
    return operator_notes;
  }

  void restart_stages(const std::shared_ptr<const Setup>& setup) {
    group_.emplace(setup, options_, run_checked_setup, clock_, stop_);
    while (!group_->ends_within(10ms) && !group_->has_begun()) {
    }
    if (!group_->has_begun()) group_->take_outcome();
  }

  const RunOptions& options_;
  const ServiceHooks& hooks_;
  Clock& clock_;
  std::stop_token stop_;
  std::set<std::string> handled_requests_;
  std::optional<StageGroup> group_;
};

}  // namespace

RunOutcome run_service(Setup setup, const RunOptions& options, const ServiceHooks& hooks, Clock& clock,
                       const std::stop_token& stop) {
  return Service(options, hooks, clock, stop).run(std::make_shared<const Setup>(std::move(setup)));
}

std::set<std::string> reload_config(const Setup& setup, Clock& clock) {
  constexpr Duration time_limit = 2min;
  // During a reload no stage is running for a while, which must not be taken for a dead process.
  constexpr Duration longest_gap = 30s;
  std::vector<std::string> names = setup.config().stage_names();
  std::ranges::copy(setup.orphaned_stages(), std::back_inserter(names));
  std::erase_if(names, [&](const std::string& name) { return !setup.stage(name).is_running(); });
  if (names.empty()) {
    throw operator_error("Tandem is not running, so there is nothing to reload",
                         fmt::format("`tandem run{}` starts it with this config", setup.command_suffix()));
  }
  const std::string word = fmt::format("{:016x}", random_number());
  for (const std::string& name : names) setup.stage(name).request_reload(word);
  const Duration start = clock.elapsed();
  std::set<std::string> remarks;
  for (const std::string& name : names) {
    const StageFolder folder = setup.stage(name);
    for (Duration seen = clock.elapsed(); !folder.reload_answer(word); clock.sleep(20ms, {})) {
      if (folder.is_running()) seen = clock.elapsed();
      if (clock.elapsed() - start > time_limit || clock.elapsed() - seen > longest_gap) {
        throw transient_error(
            fmt::format("the Tandem that runs {} has been told, but has not answered", name), "see its log");
      }
    }
    const std::string answer = folder.reload_answer(word).value_or("");
    if (answer.starts_with(refusal_opening)) throw usage_error(answer);
    if (!answer.empty()) remarks.insert(answer);
  }
  return remarks;
}

}  // namespace tandem
