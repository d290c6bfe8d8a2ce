#include "web/dashboard.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/log.h"
#include "runtime/status/overview.h"
#include "web/history.h"
#include "web/inspections.h"
#include "web/server.h"

namespace tandem {
namespace {

// Changes when the server must be restarted: with its address, token or certificate.
std::string fingerprint_of(const WebConfig& config, FileSystem& files) {
  std::string inputs;
  put_strings(inputs, {config.address.to_string(), config.token()});
  if (config.uses_tls()) put_string(inputs, files.read_file(config.certificate).value_or(""));
  return inputs;
}

}  // namespace

void require_fit_for_serving(const WebConfig& config) { const WebServer server(config, {}, {}); }

class Dashboard::Implementation {
 public:
  explicit Implementation(IfTaken if_taken) : if_taken_(if_taken) {}

  void show(const std::shared_ptr<const Setup>& setup, const std::optional<WebConfig>& config) {
    const std::lock_guard lock(serving_);
    const std::shared_ptr<const Setup> earlier = setup_.exchange(setup);
    try {
      serve(config, setup->files());
    } catch (const Error&) {
      setup_ = earlier;
      throw;
    }
    if (earlier && earlier->config().stages_digest != setup->config().stages_digest) inspections_.forget();
    if (config && !sampler_.joinable())
      sampler_ = std::jthread([this](const std::stop_token& stop) { sample(stop); });
  }

 private:
  std::unique_ptr<WebServer> make_server(const WebConfig& config) {
    return std::make_unique<WebServer>(
        config, [this] { return setup_.load()->web_token(); },
        [this](const Route& route, const RequestParams& question, bool is_trusted,
               const std::stop_token& stop) {
          return route.answer({question, setup_, history_, inspections_, is_trusted, stop});
        });
  }

  void serve(const std::optional<WebConfig>& config, FileSystem& files) {
    if (!config) {
      server_.reset();
      config_.reset();
      return;
    }
    std::unique_ptr<WebServer> next = make_server(*config);

    std::string fingerprint = fingerprint_of(*config, files);
    if (config_ && fingerprint == fingerprint_) return;
    if (config_ && config_->address.port == config->address.port) server_.reset();
    try {
      next->listen();
      server_ = std::move(next);
      if (config->token().empty()) setup_.load()->create_web_token();
      announce(*config);
    } catch (const Error& error) {
      if (if_taken_ == IfTaken::fail) throw;
      log::warning("{}; it will once that is possible", error.what());
      server_.reset();
    }
    config_ = config;
    fingerprint_ = std::move(fingerprint);
  }

  // The token is shown only on a terminal, so that it never ends up in a log file.
  void announce(const WebConfig& config) const {
    const std::shared_ptr<const Setup> setup = setup_.load();
    if (!config.token().empty()) {
      log::info("the dashboard is at {}", config.url());
    } else if (log::on_terminal()) {
      log::info("the dashboard is at {}#token={}", config.url(), setup->web_token());
    } else {
      log::info("the dashboard is at {}, and its token in {}", config.url(), setup->web_token_path());
    }
    if (!config.address.is_loopback() && !config.uses_tls()) {
      log::warning(
          "the dashboard's token and rows cross the network in plain text; cert and key in [web] prevent "
          "that");
    }
  }

  // Samples the status for the history, and starts listening once an address that was taken is free.
  void sample(const std::stop_token& stop) {
    Clock& clock = system_clock();
    for (Duration pause = 500ms; !stop.stop_requested();
         pause = std::chrono::seconds(History::step_seconds)) {
      try {
        clock.sleep(pause, stop);
        const std::vector<StageStatus> stages = read_statuses(*setup_.load(), clock);
        history_.add(clock.wall_time_us(), stages);

        const std::lock_guard lock(serving_);
        if (server_ || !config_) continue;
        std::unique_ptr<WebServer> next = make_server(*config_);
        next->listen();
        server_ = std::move(next);
        announce(*config_);
      } catch (const std::exception& error) {
        log::debug("web: {}", error.what());
      }
    }
  }

  IfTaken if_taken_;
  std::atomic<std::shared_ptr<const Setup>> setup_;
  History history_;
  Inspections inspections_;

  std::mutex serving_;
  std::optional<WebConfig> config_;
  std::string fingerprint_;
  std::unique_ptr<WebServer> server_;
  std::jthread sampler_;
};

Dashboard::Dashboard(IfTaken if_taken) : implementation_(std::make_unique<Implementation>(if_taken)) {}

Dashboard::~Dashboard() = default;

void Dashboard::show(const std::shared_ptr<const Setup>& setup, const std::optional<WebConfig>& config) {
  implementation_->show(setup, config);
}

}  // namespace tandem
