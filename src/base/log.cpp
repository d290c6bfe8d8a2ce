#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/repeats.h"
#include "base/units.h"

namespace tandem::log {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";
constexpr size_t longest_traced_bytes = 2000;
constexpr std::array level_names = {"debug", "info", "warning", "error"};
constexpr std::array spdlog_levels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};

struct Output {
  Output() {
    logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%-7l%$ %v");
    logger.set_level(spdlog::level::debug);
  }

  std::atomic<Level> level = Level::info;
  std::atomic<Format> format = Format::plain;
  std::mutex mutex;
  spdlog::logger logger{"tandem", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  std::vector<std::string> traced;
  Repeats repeats;
  std::string progress;
};

Output& output() {
  static Output instance;
  return instance;
}

// Read without the lock, since it is checked for every SQL statement.
std::atomic<bool> is_any_traced = false;
thread_local std::string label_of_thread;

void put(std::string_view text) { static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr)); }

// Escapes control characters and indents further lines, so that text from a database can neither control the
// terminal nor forge a log line.
std::string tamed(std::string_view message) {
  std::string text;
  for (size_t at = 0; at < message.size(); ++at) {
    const auto code = static_cast<uint8_t>(message[at]);
    const bool is_control = (code < ' ' && code != '\n' && code != '\t') || code == 0x7f;
    text += is_control ? fmt::format("\\x{:02x}", code) : std::string(1, message[at]);
    if (code == '\n' && !message.substr(at + 1).starts_with(' ')) text += "  ";
  }
  return text;
}

struct Line {
  Level level;
  std::string_view label;
  std::string_view message;
  uint64_t repeats = 0;
  bool is_sql = false;
};

void emit(Output& out, const Line& line) {
  const auto level = static_cast<size_t>(line.level);
  if (out.format == Format::json) {
    nlohmann::ordered_json json = {{"time", format_time(system_clock().wall_time_us())},
                                   {"level", level_names.at(level)}};
    if (!line.label.empty()) json["stage"] = line.label;
    json["message"] = line.is_sql ? "sql" : line.message;
    if (line.is_sql) json["sql"] = line.message;
    if (line.repeats > 0) json["repeats"] = line.repeats;
    return put(json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  }
  if (!out.progress.empty()) put(erase_line);
  out.logger.log(spdlog_levels.at(level), "{}{}{}{}{}", line.label, line.label.empty() ? "" : ": ",
                 line.repeats > 0 ? fmt::format("{} more of: ", line.repeats) : "",
                 line.is_sql ? "sql: " : "", tamed(line.message));
  put(out.progress);
}

// A line is remembered as its level's number, its label, a line break and its message.
void emit_counts(Output& out, Duration now) {
  for (const auto& [text, times] : out.repeats.take_ended(now)) {
    const size_t end_of_label = text.find('\n');
    emit(out, {static_cast<Level>(text[0] - '0'), std::string_view(text).substr(1, end_of_label - 1),
               std::string_view(text).substr(end_of_label + 1), times});
  }
}

}  // namespace

void configure(const Settings& settings) {
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  out.level = settings.level;
  out.format = settings.format;
  out.traced = settings.traced;
  is_any_traced = !settings.traced.empty();
}

void set_level(Level level) { output().level = level; }

bool is_json() { return output().format == Format::json; }

void write(Level level, std::string_view message) { write_about(label_of_thread, level, message); }

void write_about(std::string_view label, Level level, std::string_view message) {
  Output& out = output();
  if (level < out.level) return;
  const std::lock_guard lock(out.mutex);
  const Duration now = system_clock().elapsed();
  emit_counts(out, now);
  if (level == Level::debug ||
      out.repeats.admits(fmt::format("{}{}\n{}", static_cast<int>(level), label, message), now)) {
    emit(out, {level, label, message});
  }
}

bool traces_sql() {
  if (!is_any_traced.load(std::memory_order_relaxed)) return false;
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  return std::ranges::count(out.traced, label_of_thread) > 0;
}

void trace_sql(std::string_view statement) {
  if (!traces_sql()) return;
  std::string shown(statement.substr(0, longest_traced_bytes));
  if (shown.size() < statement.size()) shown += fmt::format("... ({} in all)", format_size(statement.size()));
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  emit(out, {.level = Level::info, .label = label_of_thread, .message = shown, .is_sql = true});
}

void show_progress(std::string_view line) {
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  if (!on_terminal() || is_json() || line == out.progress) return;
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
