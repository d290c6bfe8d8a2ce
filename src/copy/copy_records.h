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
  // The trail whose positions all of this is in. Nothing before the first copy was planned.
  std::optional<uint64_t> trail_id;
  // Of the tables themselves, and of the staging tables that will replace some.
  std::map<TableName, TableCopy> direct;
  std::map<TableName, TableCopy> staged;
  // Those of other applies on the same target, with their ids, by the target's table.
  std::multimap<TableName, std::pair<std::string, TableCopy>> foreign;

  // The other tables whose rows lie among its own on the target, with no mark to tell them apart.
  std::vector<TableName> mingled_with(const TableName& table, const Placement& placement) const;
};

// What an apply stores on its target about copies. Writing is for inside a transaction.
class CopyRecords {
 public:
  // `target` must outlive it.
  CopyRecords(Target& target, std::string apply_id) : target_(target), apply_id_(std::move(apply_id)) {}

  // What read_copies() and read_steps() ask.
  static PrefetchList prefetch_list(std::vector<TableName> tables = {}) {
    return {{"trail", "table", "range", "step"}, std::move(tables)};
  }
  StoredCopies read_copies();
  std::vector<SchemaStep> read_steps();

  void write_trail_id(uint64_t trail_id);
  void write_copy(const TableCopy& copy);
  void write_range(const TableCopy& copy, const CopiedRange& range);
  void erase_ranges(const TableCopy& copy);
  // With its ranges and its staging table.
  void erase_copy(const TableCopy& copy);
  // These two keep `copies` up to date. The first gives up a staged copy, and the second erases a direct one.
  void require_new_copy(const TableName& table, StoredCopies& copies);
  TableCopy take_copy(const TableName& table, StoredCopies& copies);
  // Makes another apply let go of a table.
  void erase_foreign_copy(const std::string& apply_id, const TableCopy& copy);

  // Numbers them after those that are stored.
  void append_steps(std::vector<SchemaStep> steps);
  void erase_step(uint64_t number);

 private:
  std::vector<TargetRecord> own(const std::string& kind);

  Target& target_;
  std::string apply_id_;
};

}  // namespace tandem
