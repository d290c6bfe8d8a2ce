#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file_system.h"
#include "model/progress/verification.h"
#include "model/schema_difference.h"
#include "trail/trail_keys.h"
#include "verify/report.h"
#include "verify/row_hashes.h"
#include "verify/sweep.h"

namespace tandem {

// A row that was not equal when it was last looked at.
struct KeptRow {
  bool is_fault() const { return tandem::is_fault(finding.verdict); }

  RowFinding finding;
  // As Suspect::key.
  OwnedRow key;
  Moment found;
};

struct TableFindings {
  uint64_t count(bool faults) const;
  // Includes the faults that are not kept, and counts each duplicate row of a keyless table.
  uint64_t wrong_rows() const;
  bool is_sound() const { return count(true) + unkept == 0 && problem.empty(); }
  // Whether the table has faults, a problem in being checked, or parked rows.
  bool has_findings() const;

  std::vector<std::string> identifying;
  std::map<uint64_t, KeptRow> rows;
  // How many more faults there are than are kept.
  uint64_t unkept = 0;
  // Not stored: the ids of those faults, each with whether the current pass has seen it.
  std::unordered_map<uint64_t, bool> unkept_ids;
  // Why the table cannot be checked, and why its faults cannot be repaired.
  std::string problem;
  std::string repair_problem;
  // The sweep could not read the table. Only a complete sweep of it clears `problem`.
  bool has_failed_sweep = false;
  uint64_t repaired = 0;
};

// A stretch of checking that covers all that the modes look at: a pass of the sweep or, without one, a round.
struct Cycle {
  Moment start;
  // Why this cycle proves nothing, such as rows that were skipped. Empty if it is sound.
  std::string gap;
  // The sweep's table. Empty before the first.
  TableName table;
  SweepCursor cursor;
  uint64_t rows = 0;
};

struct TableStanding {
  int64_t since_us = 0;
  // Each of its rows was found equal at some time after this.
  std::optional<Moment> verified;
};

// All that a validation has found, and where it stands.
struct ValidationRecord {
  // Empty if there is no such file.
  static ValidationRecord load(FileSystem& files, const std::string& path, const TrailKeys& keys);
  void save(FileSystem& files, const std::string& path, const TrailKeys& keys) const;

  // Records the verdicts on `suspects`. A known fault stays a fault while its row is only undecided.
  void note(const TableReport& report, const std::vector<Suspect>& suspects, const Moment& now);
  void spoil_cycle(const std::string& why) {
    if (cycle) cycle->gap = why;
  }
  uint64_t count(bool faults) const;
  uint64_t wrong_rows() const;
  uint64_t schema_faults() const;
  bool has_findings() const;
  // A known fault stays a fault while its difference is only undecided.
  void note_schema(SchemaReport report);
  // Forgets the unkept faults that a whole pass has not seen again.
  void end_pass();
  // Discards every verification from before `time_us`.
  void doubt(int64_t time_us);
  // The pending cycle verifies each table without findings and, once no table has any, the whole.
  void verify();

  // Identifies what the config checks, so that a change to that is noticed.
  uint64_t scope = 0;
  uint64_t rounds = 0;
  uint64_t checked = 0;
  uint64_t repaired = 0;
  std::map<TableName, TableFindings> tables;
  // Every table that is checked, with findings or without.
  std::map<TableName, TableStanding> watched;

  std::optional<Cycle> cycle;
  uint64_t sweeps = 0;
  // As of the last pass, or an estimate.
  uint64_t rows_to_sweep = 0;
  // The start of the last cycle, if it had no gap and only findings keep it from counting as verification. If
  // it had a gap, `last_gap` says which.
  std::optional<Moment> pending;
  std::string last_gap;
  std::optional<Verification> verified;
  // Nothing until the schemas have been compared.
  std::optional<SchemaReport> schema;
  // The trail feed has read up to here.
  std::optional<Position> trail_position;
};

}  // namespace tandem
