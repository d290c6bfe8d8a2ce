#include "base/units.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <initializer_list>

#include "base/text.h"

namespace tandem {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

std::optional<uint64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  constexpr double largest = 0x1p62;
  text = trim(text);
  double amount = 0;
  const auto [end, problem] =
      std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  if (problem != std::errc() || !(amount >= 0)) return std::nullopt;
  const std::string name = ascii_lower(trim(text.substr(end - text.data())));
  for (const Unit& unit : units) {
    if (unit.name == name && amount * unit.factor < largest) {
      return static_cast<uint64_t>(amount * unit.factor);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> parse_size(std::string_view text) {
  return parse_quantity(text, {{"", 1},
                               {"b", 1},
                               {"k", 0x1p10},
                               {"kb", 0x1p10},
                               {"kib", 0x1p10},
                               {"m", 0x1p20},
                               {"mb", 0x1p20},
                               {"mib", 0x1p20},
                               {"g", 0x1p30},
                               {"gb", 0x1p30},
                               {"gib", 0x1p30},
                               {"t", 0x1p40},
                               {"tb", 0x1p40},
                               {"tib", 0x1p40}});
}

std::optional<Duration> parse_duration(std::string_view text) {
  const auto microseconds = parse_quantity(
      text, {{"", 1e6}, {"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}, {"d", 86400e6}});
  if (!microseconds) return std::nullopt;
  return Duration(*microseconds);
}

std::string format_size(uint64_t bytes) {
  if (bytes < kibibyte) return fmt::format("{} B", bytes);
  constexpr std::array names = {"kB", "MB", "GB", "TB"};
  double amount = static_cast<double>(bytes) / kibibyte;
  size_t unit = 0;
  for (; amount >= kibibyte && unit + 1 < names.size(); ++unit) amount /= kibibyte;
  return fmt::format("{:.1f} {}", amount, names.at(unit));
}

std::string format_duration(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_time(int64_t wall_time_us) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(Duration(wall_time_us));
  const std::time_t whole = seconds.count();
  std::tm parts{};
  gmtime_r(&whole, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     (Duration(wall_time_us) - seconds).count());
}

}  // namespace tandem
