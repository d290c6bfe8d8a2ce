#include "model/change.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"
#include "model/schema_change.h"

namespace tandem {

std::string_view name_of(Operation operation) {
  constexpr std::array<std::string_view, 7> names = {"insert", "update",   "delete", "truncate",
                                                     "ddl",    "sequence", "message"};
  return names.at(static_cast<size_t>(operation));
}

std::string describe_row(const TableSchema& table, Row row, const std::vector<size_t>& columns) {
  std::vector<std::string> parts;
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].is_sent() && (columns.empty() || std::ranges::count(columns, column) > 0)) {
      parts.push_back(fmt::format("{} = {}", table.columns[column].name, row[column].describe()));
    }
  }
  return join(parts, ", ");
}

std::string TransactionHeader::describe() const {
  return fmt::format(
      "transaction{} at position {}, committed {}{}{}", source_id == 0 ? "" : fmt::format(" {}", source_id),
      position.to_string(), format_time(commit_time_us),
      merged_after ? fmt::format(" (every commit after position {}, merged)", merged_after->to_string()) : "",
      provenance.describe());
}

std::string Change::describe() const {
  if (is_note()) return describe_note(*this);
  std::string line = fmt::format("{} {}", name_of(operation), table().name.to_string());
  if (!before.empty()) line += fmt::format(" old ({})", describe_row(table(), before));
  if (!after.empty()) line += fmt::format(" new ({})", describe_row(table(), after));
  if (version != nullptr) {
    line += fmt::format(" {} {} at {}", is_bare_tombstone ? "tombstone" : "version",
                        format_time(version->time_us), version->site);
  }
  return line;
}

}  // namespace tandem
