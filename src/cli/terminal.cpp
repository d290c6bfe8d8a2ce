#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace tandem::cli {

namespace {

std::atomic<bool> has_reload_signal = false;

}  // namespace

bool take_reload_signal() { return has_reload_signal.exchange(false); }

std::stop_token stop_on_signal(Reloading reloading) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  // Under nohup, a hang-up is meant to be ignored.
  struct sigaction on_hang_up {};
  sigaction(SIGHUP, nullptr, &on_hang_up);
  const bool notices_hang_up = on_hang_up.sa_handler != SIG_IGN;
  if (notices_hang_up || reloading == Reloading::yes) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // Losing the reader of the log must not end replication.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));

  std::stop_source source;
  std::thread([signals, source, reloading, has_terminal = notices_hang_up && log::on_terminal()]() mutable {
    for (int signal = 0; sigwait(&signals, &signal) == 0;) {
      const bool has_lost_terminal = has_terminal && isatty(STDERR_FILENO) != 1;
      if (signal == SIGHUP && reloading == Reloading::yes && !has_lost_terminal) {
        has_reload_signal = true;
      } else if (!source.request_stop()) {
        std::_Exit(128 + signal);
      }
    }
  }).detach();
  return source.get_token();
}

bool confirm(const std::string& what, bool answered_yes) {
  fmt::print(stderr, "{}\n", what);
  if (answered_yes) return true;
  fmt::print(stderr, "Go ahead? [y/N] ");
  std::string answer;
  if (!std::getline(std::cin, answer)) {
    fmt::print(stderr, "\n");
    throw usage_error("nobody answered, so nothing was changed", "add --yes");
  }
  answer = ascii_lower(trim(answer));
  if (answer == "y" || answer == "yes") return true;
  fmt::print(stderr, "Nothing was changed.\n");
  return false;
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    fmt::print("{}\n", trim(line));
  }
}

std::string progress_bar(double fraction) {
  constexpr size_t width = 20;
  const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * width);
  return fmt::format("[{}{}] {:3.0f}%", std::string(filled, '#'), std::string(width - filled, '-'),
                     100 * fraction);
}

DatabaseUrl parse_url(const std::string& text, std::string_view role) {
  try {
    DatabaseUrl url = DatabaseUrl::parse(text, ".");

    return url;
  } catch (const Error& error) {
    throw usage_error(fmt::format("{}: {}", role, error.what()), error.fix());
  }
}

Duration parse_timeout(const std::string& text) {
  if (const auto timeout = parse_duration(text)) return *timeout;
  throw usage_error(fmt::format("--timeout needs a duration, not \"{}\"", text),
                    "write it like 90s, 5m or 2h");
}

Position parse_position(const std::string& text, std::string_view option) {
  if (const auto position = Position::parse(text)) return *position;
  throw usage_error(fmt::format("{} needs a position, not \"{}\"", option, text),
                    "write it as Tandem shows it, like 0/1A2B3C8 or 1234");
}

}  // namespace tandem::cli
