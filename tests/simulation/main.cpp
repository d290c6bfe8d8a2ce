#include <fmt/format.h>
#include <sched.h>

#include <span>
#include <string_view>

#include "base/log.h"
#include "base/text.h"
#include "run.h"

namespace tandem::simulation {
namespace {

constexpr const char* usage = R"(Usage:
  simulation seeds FIRST LAST   runs each seed; a single one is shown step by step
  simulation sweep STEP         strikes file operation 1, 1 + STEP, ... with each sort of fault
)";

int run_seeds(uint64_t first, uint64_t last) {
  if (first == last) log::set_level(log::Level::debug);
  Outcome total;
  for (uint64_t seed = first; seed <= last; ++seed) {
    Outcome outcome = run_with_chance(seed);
    if (first != last && seed % 19 == 0 && run_with_chance(seed).fingerprint != outcome.fingerprint) {
      outcome.violation = "it does not replay alike";
    }
    if (!outcome.violation.empty()) {
      fmt::print("seed {0}: {1}\nTo replay it: simulation seeds {0} {0}\n", seed, outcome.violation);
      return 1;
    }
    total.faults += outcome.faults;
    total.rows_settled += outcome.rows_settled;
    for (const auto& [what, times] : outcome.tally) total.tally[what] += times;
  }
  fmt::print("seeds {} to {} are clean: {} crashes and disk faults, {} rows settled behind fences\n", first,
             last, total.faults, total.rows_settled);
  for (const auto& [what, times] : total.tally) fmt::print("{}: {}\n", what, times);
  return 0;
}

int run_sweep(uint64_t step) {
  for (const auto& [strike, name] : {std::pair{Strike::io_error, "an I/O error"},
                                     {Strike::full_disk, "a full disk"},
                                     {Strike::short_write, "a short write"},
                                     {Strike::kill, "a kill"},
                                     {Strike::power_cut, "a power cut"}}) {
    uint64_t runs = 0;
    for (uint64_t operation = 1;; operation += step, ++runs) {
      const Outcome outcome = run_with_one_fault(strike, operation);
      if (!outcome.violation.empty()) {
        fmt::print("{} at operation {}: {}\n", name, operation, outcome.violation);
        return 1;
      }
      if (outcome.faults == 0) break;
    }
    fmt::print("{} at each of {} operations is survived\n", name, runs);
  }
  return 0;
}

// Only one thread runs at a time, and waking another is far cheaper on the same core.
void stay_on_one_core() {
  cpu_set_t cores{};
  CPU_SET(sched_getcpu(), &cores);
  sched_setaffinity(0, sizeof(cores), &cores);
}

int run_command(std::span<char*> words) {
  const auto number = [&](size_t word) { return parse_integer<uint64_t>(words[word]).value_or(0); };
  log::set_level(log::Level::error);
  stay_on_one_core();
  const std::string_view command = words.size() > 1 ? words[1] : "";
  if (command == "seeds" && words.size() == 4 && number(2) > 0 && number(2) <= number(3)) {
    return run_seeds(number(2), number(3));
  }
  if (command == "sweep" && words.size() == 3 && number(2) > 0) return run_sweep(number(2));
  fmt::print(stderr, usage);
  return 2;
}

}  // namespace
}  // namespace tandem::simulation

// NOLINTNEXTLINE(bugprone-exception-escape): a stack is the best report of one
int main(int argument_count, char** arguments) {
  return tandem::simulation::run_command({arguments, static_cast<size_t>(argument_count)});
}
