#pragma once

#include <functional>
#include <vector>

#include "connector/source.h"
#include "rules/table_filter.h"

namespace tandem {

// Those that `filter` selects and whose rows can be replicated.
std::vector<SourceTable> select_tables(const std::vector<SourceTable>& tables, const TableFilter& filter);

// Whether the tables have the same name, and their columns too, as far as the shorter list goes.
bool are_named_alike(const TableSchema& a, const TableSchema& b);

// What the log has shown since the last manifest, by table id.
struct TableNews {
  // Tables that were altered. They count as changed, even if a later change has undone that.
  std::set<uint64_t> reshaped;
  // Tables some of whose changes the RuleFilter dropped.
  std::set<uint64_t> doubted;
};

// A table keeps its membership through renames, and its revision while the log has missed nothing. `mark`
// returns the source's current position, which is after all schema changes so far.
Manifest next_manifest(CapturedTables following, const Manifest& previous, const TableNews& news,
                       const std::function<Position()>& current_position);

// Throws unless `source` is the database that the trail was captured from.
void require_same_origin(Source& source, const std::string& trail_origin, const CaptureSetup& setup);

}  // namespace tandem
