#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <mutex>

namespace tandem::log {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

struct Output {
  Output() { logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%-7l%$ %v"); }

  std::mutex mutex;
  spdlog::logger logger{"tandem", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  std::string progress;
};

Output& output() {
  static Output instance;
  return instance;
}

spdlog::level::level_enum translate(Level level) {
  constexpr std::array levels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                 spdlog::level::err};
  return levels.at(static_cast<size_t>(level));
}

void put(std::string_view text) { static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr)); }

thread_local std::string label_of_thread;

}  // namespace

void set_level(Level level) { output().logger.set_level(translate(level)); }

void write(Level level, std::string_view message) {
  Output& out = output();
  if (!out.logger.should_log(translate(level))) return;
  const std::lock_guard lock(out.mutex);
  if (!out.progress.empty()) put(erase_line);
  out.logger.log(translate(level), "{}{}{}", label_of_thread, label_of_thread.empty() ? "" : ": ", message);
  put(out.progress);
}

void show_progress(std::string_view line) {
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  if (!on_terminal() || line == out.progress) return;
  out.progress = line;
  put(erase_line);
  put(line);
}

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) == 1;
  return terminal;
}

void set_thread_label(std::string label) { label_of_thread = std::move(label); }

const std::string& thread_label() { return label_of_thread; }

}  // namespace tandem::log
