#pragma once

#include <set>
#include <vector>

#include "copy/copy_records.h"
#include "model/schema_change.h"
#include "schema/ddl_scope.h"

namespace tandem {

// A migration may put a new table in the place of an old one. If the new one's rows must be copied, its
// readers would find it empty until then, so it is given the old one's rows meanwhile.
class TableSwaps {
 public:
  TableSwaps() = default;
  // `net` is all that one transaction does to the schema, and `whole` has the tables whose rows it brings.
  TableSwaps(const SchemaChange& net, const std::set<uint64_t>& whole, const StoredCopies& copies,
             const SourceScope& intake);

  bool empty() const { return names_.empty(); }
  // Makes a successor that comes from outside the table patterns a new table, so that its place is never
  // vacant.
  SchemaChange admit(SchemaChange change, const StoredCopies& copies) const;
  // Before and after each of the transaction's changes. Both return the names on the source.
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
