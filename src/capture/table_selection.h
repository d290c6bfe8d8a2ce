#pragma once

#include <vector>

#include "connector/source.h"
#include "rules/table_filter.h"

namespace tandem {

// Those that `filter` selects and whose rows can be replicated.
std::vector<SourceTable> select_tables(const std::vector<SourceTable>& tables, const TableFilter& filter);

// A table that `previous` has keeps its membership; any other gets a new one.
Manifest next_manifest(std::vector<CapturedTable> tables, const Manifest& previous);

// Throws unless `source` is the database that the trail was captured from.
void require_same_origin(Source& source, const std::string& trail_origin, const CaptureSetup& setup);

}  // namespace tandem
