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
  // As a suspect's.
  OwnedRow key;
  Moment found;
};

struct TableFindings {
  uint64_t count(bool faults) const;
  // With those that are not kept, and each of a keyless table's equal rows.
  uint64_t wrong_rows() const;
  bool is_sound() const { return count(true) + unkept == 0 && problem.empty(); }
  // Faults, a problem in checking it, or parked rows.
  bool has_findings() const;

  std::vector<std::string> identifying;
  std::map<uint64_t, KeptRow> rows;
  // How many more faults there are than are kept.
  uint64_t unkept = 0;
  // Not stored: the ids of those, each with whether the pass in hand has seen it.
  std::unordered_map<uint64_t, bool> unkept_ids;
  // Why it cannot be checked, or its faults cannot be repaired.
  std::string problem;
  std::string repair_problem;
  // Only reading all its rows shows whether the problem is over.
  bool has_failed_sweep = false;
  uint64_t repaired = 0;
};

// A stretch of checking that covers all that the modes look at: a pass of the sweep or, without one, a round.
struct Cycle {
  Moment start;
  // Why it proves nothing, if so.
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

  // Takes in what became of `suspects`. A row that is only undecided stays a fault if it was one.
  void note(const TableReport& report, const std::vector<Suspect>& suspects, const Moment& now);
  void spoil_cycle(const std::string& why) {
    if (cycle) cycle->gap = why;
  }
  uint64_t count(bool faults) const;
  uint64_t wrong_rows() const;
  uint64_t schema_faults() const;
  bool has_findings() const;
  // A difference that is only undecided stays a fault if it was one.
  void note_schema(SchemaReport report);
  // Forgets the unkept faults that a whole pass has not seen again.
  void end_pass();
  // Nothing that was verified before that time counts any more.
  void doubt(int64_t time_us);
  // Takes the pending cycle as proof of each table that has no findings and, once none has, of the whole.
  void verify();

  // Differs for a config that checks something else.
  uint64_t scope = 0;
  uint64_t rounds = 0;
  uint64_t checked = 0;
  uint64_t repaired = 0;
  std::map<TableName, TableFindings> tables;
  // All that are checked, with findings or without.
  std::map<TableName, TableStanding> watched;

  std::optional<Cycle> cycle;
  uint64_t sweeps = 0;
  // As of the last pass, or an estimate.
  uint64_t rows_to_sweep = 0;
  // The start of the last cycle, if it was whole and only its findings stand in the way. Otherwise its gap.
  std::optional<Moment> pending;
  std::string last_gap;
  std::optional<Verification> verified;
  // Nothing until the schemas have been compared.
  std::optional<SchemaReport> schema;
  // Up to here the trail has been looked through.
  std::optional<Position> trail_position;
};

}  // namespace tandem
