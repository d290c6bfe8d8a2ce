#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connector/target.h"
#include "model/progress/table_copy.h"

namespace tandem {

struct StoredCopies {
  // The trail that all these positions refer to. Nothing before the first copy was planned.
  std::optional<uint64_t> trail_id;
  // By source table: copies into the table itself, and copies into a staging table that will replace it.
  std::map<TableName, TableCopy> direct;
  std::map<TableName, TableCopy> staged;
  // The copies of other applies on the same target, each with its apply's id, by the target's table.
  std::multimap<TableName, std::pair<std::string, TableCopy>> foreign;

  // The other source tables that are merged into the same target table, if no shard key tells them apart.
  std::vector<TableName> merged_without_shard_key(const TableName& table, const Placement& placement) const;
};

// What an apply stores on its target about copies. Methods that write need an open transaction.
class CopyRecords {
 public:
  // `target` must outlive it.
  CopyRecords(Target& target, std::string apply_id) : target_(target), apply_id_(std::move(apply_id)) {}

  // Prefetches the records that read_copies() and read_steps() read.
  static PrefetchList prefetch_list(std::vector<TableName> tables = {}) {
    return {{"trail", "table", "range", "step"}, std::move(tables)};
  }
  StoredCopies read_copies();
  std::vector<SchemaStep> read_steps();

  void write_trail_id(uint64_t trail_id);
  void write_copy(const TableCopy& copy);
  void write_range(const TableCopy& copy, const CopiedRange& range);
  void erase_ranges(const TableCopy& copy);
  // Also erases its ranges and drops its staging table.
  void erase_copy(const TableCopy& copy);
  // Both keep `copies` up to date. require_new_copy() flags the table and discards any staged copy;
  // take_copy() erases the direct copy's record and returns it.
  void require_new_copy(const TableName& table, StoredCopies& copies);
  TableCopy take_copy(const TableName& table, StoredCopies& copies);
  // Takes a table from another apply, and revokes that apply's fencing tokens.
  void erase_foreign_copy(const std::string& apply_id, const TableCopy& copy);

  // Numbers the new steps after the stored ones.
  void append_steps(std::vector<SchemaStep> steps);
  void erase_step(uint64_t number);

 private:
  std::vector<TargetRecord> own(const std::string& kind);

  Target& target_;
  std::string apply_id_;
};

}  // namespace tandem
