#pragma once

#include <optional>
#include <vector>

#include "base/clock.h"
#include "copy/writer_pool.h"
#include "model/stage_progress.h"
#include "model/table_copy.h"

namespace tandem {

struct TableLoad {
  TableSchema schema;
  TableCopy copy;
  bool inherits_versions = false;
  // The source's capture, if the target keeps marks.
  std::string inherits_marks_of;

  // The target's table gets its new columns only with these rows.
  bool is_reshaped = false;

  bool inherits() const { return inherits_versions || !inherits_marks_of.empty(); }
};

struct LoadSettings {
  std::optional<uint64_t> bytes_per_second;
  Clock* clock = nullptr;
  ProgressBoard* board = nullptr;
};

// Fills the tables whose copies are not loaded yet from one new snapshot, in parallel chunks, and
// leaves each copy as it is then stored. A chunk of an integer key commits together with its range, and
// is not read again after a crash. Any other unfinished table is emptied and starts again.
void load_tables(std::vector<TableLoad>& tables, Source& source, const WriterPool& pool,
                 const LoadSettings& settings, const std::stop_token& stop);

// The parts of `chunk` that none of `done`, which are in key order, covers.
std::vector<KeyRange> ranges_left(KeyRange chunk, const std::vector<CopiedRange>& done);

}  // namespace tandem
