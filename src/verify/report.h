#pragma once

#include <string>
#include <vector>

#include "model/owned_row.h"
#include "model/table_schema.h"

namespace tandem {

// The numbers are stored.
enum class RowVerdict : uint8_t { different, missing, extra, undecided, parked };
std::string_view name_of(RowVerdict verdict);

inline bool is_fault(RowVerdict verdict) { return verdict < RowVerdict::undecided; }

struct RowFinding {
  // The row's key, and the columns that differ.
  std::string describe(const std::vector<std::string>& identifying) const;
  void encode(std::string& out) const;
  static RowFinding decode(ByteReader& in, size_t identifying_columns);
  RowVerdict verdict = RowVerdict::different;
  // The values of the report's identifying columns.
  OwnedRow identity;
  // For a table with no key: how many equal rows are missing or extra.
  uint64_t rows = 1;
  std::vector<std::string> columns;
  // The Suspect's id.
  uint64_t id = 0;
};

// In key order.
bool precedes(const RowFinding& a, const RowFinding& b);

// What the comparison of one table has found so far.
struct TableReport {
  uint64_t faults() const { return different + missing + extra; }
  bool is_equal() const { return is_finished && problem.empty() && faults() == repaired && undecided == 0; }
  // Counts the finding, and lists it unless `most_findings` are listed already.
  void add(RowFinding finding, size_t most_findings);

  std::string encode() const;
  static TableReport decode(ByteReader& in);

  TableName table;
  std::vector<std::string> identifying;
  // On the source.
  uint64_t rows = 0;
  uint64_t different = 0;
  uint64_t missing = 0;
  uint64_t extra = 0;
  // Includes the parked rows.
  uint64_t undecided = 0;
  uint64_t parked = 0;
  uint64_t repaired = 0;
  std::vector<RowFinding> findings;
  std::string why_undecided;
  // Rows are undecided for a reason that covers the whole table or will last, not because they were changing.
  bool is_stalled = false;
  // Why the table is not equal as a whole, or could not be compared or repaired.
  std::string problem;
  bool has_failed = false;

  // Rows with lower keys are done.
  std::optional<int64_t> next_key;
  bool is_finished = false;
};

}  // namespace tandem
