#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tandem::simulation {

struct Outcome {
  // Empty if every promise held.
  std::string violation;
  uint64_t fingerprint = 0;
  uint64_t faults = 0;
  uint64_t rows_settled = 0;
  // As in Oracle.
  std::map<std::string, uint64_t> tally;
};

// The seed chooses the scenario, the writes, the faults and the order of everything.
Outcome run_with_chance(uint64_t seed);

enum class Strike { io_error, full_disk, short_write, kill, power_cut };

// A short run, alike each time until the file operation of that number, counted from 1. A full disk and a
// short write count only the operations that need room.
Outcome run_with_one_fault(Strike strike, uint64_t operation);

}  // namespace tandem::simulation
