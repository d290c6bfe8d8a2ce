#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace tandem {

constexpr uint64_t kibibyte = 1024;
constexpr uint64_t mebibyte = 1024 * kibibyte;
constexpr uint64_t gibibyte = 1024 * mebibyte;

// "512kB", "1.5 GB". Units are powers of 1024, as in PostgreSQL; a bare number is bytes.
std::optional<uint64_t> parse_size(std::string_view text);
// "250ms", "60s", "5m", "2h", "1d". A bare number is seconds.
std::optional<Duration> parse_duration(std::string_view text);

std::string format_size(uint64_t bytes);
std::string format_duration(Duration duration);
inline std::string format_seconds(double seconds) {
  return format_duration(std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds)));
}
// ISO 8601 in UTC, with microseconds.
std::string format_time(int64_t wall_time_us);

}  // namespace tandem
