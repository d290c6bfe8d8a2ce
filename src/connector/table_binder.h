// What every engine decides in the same way when it opens a target's table for the rows of a source's.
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

// For each column of `source`, its place in `target`. Throws if one is missing there, or if the target has a
// further column that nothing would fill.
std::vector<size_t> match_columns(const TableSchema& source, const std::vector<WritableColumn>& target,
                                  NameMatch match);

// A unique index of the target's table that can find one row.
struct KeyCandidate {
  // Of the source's schema.
  std::vector<size_t> columns;
  // It may be used even if it reaches beyond the source's key, provided that whole old rows are logged.
  bool is_fallback = false;
};

// The first candidate that lies within the source's key, or else the first fallback that can be used.
std::optional<size_t> choose_key(const TableSchema& source, const std::vector<KeyCandidate>& candidates);

// For when choose_key() has found none. Throws unless rows can be found otherwise, or need not be found.
// `fix_opening` is the statement that would add the index, up to its list of columns.
void require_no_key_needed(const TableSchema& source, Use use, char quote, const std::string& fix_opening);

}  // namespace tandem
