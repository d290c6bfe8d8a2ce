// Matches a target's table with a source's, by columns and by key, in the same way for every engine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connector/table_writer.h"

namespace tandem {

// A column of the target's table that is not generated.
struct WritableColumn {
  std::string name;
  // An insert that leaves it out would fail.
  bool needs_value = false;
};

enum class NameMatch { exact, ignoring_case };

// For each column of `source`, its index in `target`. Throws if the target lacks a column, or has an extra
// column that nothing would fill.
std::vector<size_t> match_columns(const TableSchema& source, const std::vector<WritableColumn>& target,
                                  NameMatch match);

// A unique index of the target's table that can find one row.
struct KeyCandidate {
  // Indexes into the source's columns.
  std::vector<size_t> columns;
  // The index may be used even if it has columns outside the source's key, provided that whole old rows are
  // logged.
  bool is_fallback = false;
};

// The first candidate that lies within the source's key, or else the first fallback that can be used.
std::optional<size_t> choose_key(const TableSchema& source, const std::vector<KeyCandidate>& candidates);

// Call it when choose_key() finds no index. Throws unless rows can be found without one, or are only loaded.
// `fix_opening` is the statement that would add the index, up to its list of columns.
void require_no_key_needed(const TableSchema& source, Use use, char quote, const std::string& fix_opening);

}  // namespace tandem
