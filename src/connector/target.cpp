#include "connector/target.h"

namespace tandem {

void require_database_format(int64_t found) {
  if (found == database_format_version) return;
  throw operator_error(fmt::format("Tandem's tables in this database have format version {}, and this Tandem "
                                   "reads version {}",
                                   found, database_format_version),
                       "use the newer Tandem that wrote them");
}

Error fenced_out_error() {
  return transient_error("another Tandem has taken over this apply's tables, or its progress was removed");
}

Error missing_table_error(const TableName& table) {
  return operator_error(fmt::format("the target has no table {}", table.to_string()),
                        "have it created and filled with `tandem recopy APPLY TABLE`");
}

Error missing_column_error(const TableName& table, const Column& column) {
  return operator_error(
      fmt::format("table {} on the target has no writable column \"{}\"", table.to_string(), column.name),
      fmt::format("add or rename it there as on the source{}{}",
                  column.native_type.empty() ? "" : ", with type ", column.native_type));
}

Error unfit_column_error(const TableName& table, const Column& column, const std::string& target_type) {
  return operator_error(
      fmt::format("column \"{}\" of {} is \"{}\" on the source but \"{}\" on the target, which "
                  "could change its values",
                  column.name, table.to_string(), column.native_type, target_type),
      column.is_computed ? "name the target's type under types, in the table's map"
                         : "give it the source's type on the target");
}

Error uncomputed_column_error(const TableName& table, const std::string& column) {
  return operator_error(
      fmt::format(
          "column \"{}\" of {} is generated on the source but not on the target, where nothing would fill it",
          column, table.to_string()),
      "make it a generated column there too, or drop it");
}

Error duplicate_key_error(const TableName& table) {
  return {ErrorKind::rejected,
          fmt::format("several rows of {} on the target have this substitute key", table.to_string())};
}

Error row_count_error(const TableName& table) {
  return {ErrorKind::rejected, fmt::format("the rows of {} are not as expected", table.to_string())};
}

}  // namespace tandem
