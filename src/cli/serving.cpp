#include "cli/serving.h"

#include <algorithm>

#include "base/process.h"
#include "runtime/service/service.h"
#include "web/dashboard.h"

namespace tandem::cli {
namespace {

// Shows copy progress: a bar on a terminal, and otherwise a log line every few seconds.
class CopyDisplay {
 public:
  void operator()(const std::vector<StageStatus>& stages) {
    const auto copying = std::ranges::find(stages, StageState::copying, &StageStatus::state);
    if (copying == stages.end()) return log::show_progress("");
    const CopyProgress copy = copying->progress.copy.value_or(CopyProgress());
    constexpr size_t longest_name = 20;
    const std::string line =
        fmt::format("copying {}  {}/{} tables  {} rows", progress_bar(copy.fraction_done), copy.tables_done,
                    copy.tables, copy.rows);
    log::show_progress(fmt::format("{}: {}", copying->name.substr(0, longest_name), line));
    if ((!log::on_terminal() || log::is_json()) && log_interval_.due()) {
      log::write_about(copying->name, log::Level::info, line);
    }
  }

 private:
  Interval log_interval_{system_clock(), 5s};
};

// A bare --web leaves the config's address as it is.
std::optional<WebConfig> web_config_of(const Setup& setup, const Arguments& arguments) {
  if (arguments.once) return std::nullopt;
  const std::optional<WebConfig>& configured = setup.config().web;
  if (!arguments.web || (configured && *arguments.web == WebConfig::usual_address)) return configured;
  const auto address = parse_listen_address(*arguments.web);
  if (!address) throw usage_error("--web needs a host and a port", "write it like --web=127.0.0.1:7810");
  WebConfig web = configured.value_or(WebConfig());
  web.address = *address;
  if (web.token().empty()) web.token_or_error = environment_variable("TANDEM_WEB_TOKEN").value_or("");
  if (web.token().empty() ? !address->is_loopback() : !is_fit_token(web.token())) {
    throw usage_error("this address of the dashboard needs a token, in ASCII without spaces",
                      "export TANDEM_WEB_TOKEN=$(openssl rand -hex 32), or listen on 127.0.0.1");
  }
  return web;
}

// Only in a desktop session. The browser is detached, so that it neither blocks Tandem nor dies with it.
void open_in_browser(const Setup& setup, const WebConfig& web) {
  if (!log::on_terminal() || (!environment_variable("DISPLAY") && !environment_variable("WAYLAND_DISPLAY")))
    return;
  std::string page = web.url();
  // Every user of the host can read a command's arguments, so the token goes through a file.
  if (web.token().empty()) {
    page = setup.config().state_directory + "/sign-in.html";
    setup.files().replace_file(
        page, fmt::format(R"(<meta http-equiv="refresh" content="0; url={}#token={}">)", web.url(),
                          setup.web_token()));
  }
  run_program({.arguments = {"sh", "-c", R"(setsid xdg-open "$0" </dev/null >/dev/null 2>&1 &)", page}}, {});
}

Exit exit_for(RunOutcome outcome) {
  if (outcome == RunOutcome::done) return Exit::done;
  if (outcome == RunOutcome::unfinished) return Exit::unhealthy;
  return outcome == RunOutcome::bad_config ? Exit::bad_usage : Exit::could_not;
}

}  // namespace

void configure_log(log::Settings settings, const Arguments& arguments) {
  if (arguments.verbose) settings.level = log::Level::debug;
  if (arguments.log_format)
    settings.format = *arguments.log_format == "json" ? log::Format::json : log::Format::plain;
  std::ranges::copy(arguments.traced, std::back_inserter(settings.traced));
  log::configure(settings);
}

Exit serve(const Setup& setup, const Arguments& arguments, Reloading reloading, const std::stop_token& stop) {
  configure_log(setup.config().log, arguments);
  for (const std::string& stage : arguments.traced) setup.config().require_stage(stage);
  const std::optional<WebConfig> web = web_config_of(setup, arguments);
  Dashboard dashboard(arguments.stages.empty() ? Dashboard::IfTaken::fail : Dashboard::IfTaken::wait);
  ServiceHooks hooks{.is_signalled = take_reload_signal};
  if (reloading == Reloading::yes) hooks.read_again = [&] { return find_setup(arguments); };
  hooks.adopt = [&](const std::shared_ptr<const Setup>& next) {
    dashboard.show(next, web_config_of(*next, arguments));
    configure_log(next->config().log, arguments);
  };
  const auto on_status = [display = CopyDisplay(), opens = arguments.web.has_value(), &web, &setup,
                          has_opened =
                              std::make_shared<bool>()](const std::vector<StageStatus>& stages) mutable {
    if (opens && !std::exchange(*has_opened, true)) open_in_browser(setup, *web);
    display(stages);
  };
  try {
    return exit_for(run_service(setup, {arguments.once, arguments.stages, on_status, web.has_value()}, hooks,
                                system_clock(), stop));
  } catch (const Stopped&) {
    return arguments.once ? Exit::unhealthy : Exit::done;
  }
}

}  // namespace tandem::cli
