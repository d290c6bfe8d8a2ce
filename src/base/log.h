#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

// Logs go to standard error. Thread-safe.
namespace tandem::log {

enum class Level { debug, info, warning, error };

enum class Format { plain, json };

struct Settings {
  Level level = Level::info;
  Format format = Format::plain;
  // The labels of the threads whose SQL is logged.
  std::vector<std::string> traced;
};

void configure(const Settings& settings);
void set_level(Level level);
bool is_json();

// A line that repeats too often is suppressed, and reported later with a count; see Repeats.
void write(Level level, std::string_view message);

bool traces_sql();
// Does nothing unless the calling thread's label is in Settings::traced.
void trace_sql(std::string_view statement);

// Shows a line below the log that each call replaces; empty removes it. Only on a terminal.
void show_progress(std::string_view line);
bool on_terminal();

// The label, such as a stage's name, starts each line that the calling thread logs.
void set_thread_label(std::string label);
const std::string& thread_label();
// For a line about another stage than the calling thread's.
void write_about(std::string_view label, Level level, std::string_view message);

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
