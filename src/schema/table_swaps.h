#pragma once

#include <set>
#include <vector>

#include "copy/copy_records.h"
#include "model/schema_change.h"
#include "schema/ddl_scope.h"

namespace tandem {

// A migration may put a new table in the place of an old one. If the new table's rows must be copied, its
// readers would find it empty until then, so it is given the old table's rows meanwhile.
class TableSwaps {
 public:
  TableSwaps() = default;
  // `net` is one transaction's net schema change. `whole` has the ids of new tables with all rows logged.
  TableSwaps(const SchemaChange& net, const std::set<uint64_t>& whole, const StoredCopies& copies,
             const SourceScope& intake);

  bool empty() const { return names_.empty(); }
  // If the new table was not replicated under its former name, turns its rename into a creation, so that the
  // target is never without a table of that name.
  SchemaChange admit(SchemaChange change, const StoredCopies& copies) const;
  // The source names that an old table gives up, and that a new table takes, in these alterations.
  std::vector<TableName> vacated_by(const std::vector<Alteration>& alterations) const;
  std::vector<TableName> taken_by(const std::vector<Alteration>& alterations) const;

 private:
  struct Swap {
    uint64_t old_id = 0;
    uint64_t new_id = 0;
  };

  std::map<TableName, Swap> names_;
};

}  // namespace tandem
