#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/scratch_map.h"
#include "connector/diagnostics.h"
#include "connector/loose_key.h"
#include "model/table_schema.h"
#include "model/value.h"

namespace tandem {

// Finds source rows that a unique key on the target would treat as duplicates, like 'a' and 'A'.
class KeyClashes {
 public:
  // Nothing if the key compares values exactly, or has a column that the table lacks.
  static std::optional<KeyClashes> of(LooseKey key, const TableSchema& table,
                                      const std::string& scratch_directory);

  void add(Row row);
  void report(const TableName& table, Diagnostics& diagnostics);

 private:
  KeyClashes(LooseKey key, std::vector<size_t> columns, const std::string& scratch_directory);
  void settle();

  LooseKey key_;
  std::vector<size_t> columns_;
  // The values that are still to be checked, one list for each key column.
  std::vector<std::vector<std::string>> pending_;
  size_t pending_bytes_ = 0;
  ScratchMap seen_;
  uint64_t clashes_ = 0;
  std::string first_clash_;
};

}  // namespace tandem
