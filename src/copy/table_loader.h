#pragma once

#include <optional>
#include <vector>

#include "base/clock.h"
#include "copy/writer_pool.h"
#include "model/progress/stage_progress.h"
#include "model/progress/table_copy.h"
#include "rules/row_transform.h"

namespace tandem {

struct TableLoad {
  // As the source has it, and as the target does, but under the name of its record.
  TableSchema stored;
  TableSchema schema;
  TableCopy copy;
  // Unset if the rows stay as they are. It takes the snapshot's position. Thread-safe.
  std::function<std::unique_ptr<RowTransform>(Position)> open_transform;
  bool inherits_versions = false;
  // The source's capture, if the target keeps marks.
  std::string inherits_progress_of;

  // The target's table gets its new columns only with these rows.
  bool is_reshaped = false;

  // Other tables' rows lie among its own, with no mark to tell them apart; and some of those stay.
  bool is_mingled = false;
  bool joins_others = false;

  TableSchema on_target() const {
    TableSchema table = schema;
    table.name = copy.target();
    return table;
  }
  bool inherits() const { return inherits_versions || !inherits_progress_of.empty(); }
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
