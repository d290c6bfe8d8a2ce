#pragma once

#include <compare>
#include <optional>

#include "model/owned_row.h"
#include "model/table_schema.h"

namespace tandem {

// Orders numbers numerically, dates and timestamps by time, and anything else by its bytes, so that every
// site agrees whatever its collation. NULL comes first.
std::weak_ordering compare_values(LogicalType type, const Value& a, const Value& b);

// A row of one value: `base` + `to` - `from`, where NULL counts as 0. Exact unless one of them is a
// floating-point number. Nothing if one is not a finite number.
std::optional<OwnedRow> add_difference(const Value& base, const Value& from, const Value& to);

}  // namespace tandem
