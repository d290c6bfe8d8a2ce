#include "capture/table_selection.h"

#include <map>

namespace tandem {

std::vector<SourceTable> select_tables(const std::vector<SourceTable>& tables, const TableFilter& filter) {
  std::vector<SourceTable> selected;
  for (const SourceTable& table : tables) {
    if (table.left_out_because.empty() && filter.selects(table.aliases)) selected.push_back(table);
  }
  return selected;
}

Manifest next_manifest(std::vector<CapturedTable> tables, const Manifest& previous) {
  std::map<TableName, uint64_t> memberships;
  for (const CapturedTable& table : previous.tables) memberships[table.schema.name] = table.membership;
  for (CapturedTable& table : tables) {
    const auto known = memberships.find(table.schema.name);
    table.membership = known == memberships.end() ? random_number() : known->second;
  }
  return {std::move(tables)};
}

void require_same_origin(Source& source, const std::string& trail_origin, const CaptureSetup& setup) {
  const std::string origin = source.origin();
  if (origin == trail_origin) return;
  throw operator_error(
      fmt::format("the source is a different database from the one that was captured ({}, where it was {})",
                  origin.empty() ? "one with no capture in it" : origin, trail_origin),
      "correct the URL; for a second source use another state folder; if the source was replaced, " +
          restart_capture_advice(setup));
}

}  // namespace tandem
