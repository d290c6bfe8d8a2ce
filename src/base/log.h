#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

// Logs go to standard error. Thread-safe.
namespace tandem::log {

enum class Level { debug, info, warning, error };

void set_level(Level level);
void write(Level level, std::string_view message);

// Shows a line below the log that each call replaces; empty removes it. Only on a terminal.
void show_progress(std::string_view line);
bool on_terminal();

// Names what the calling thread works for, at the start of each of its lines.
void set_thread_label(std::string label);
const std::string& thread_label();

template <typename... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tandem::log
