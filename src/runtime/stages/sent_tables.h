#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "model/schema_change.h"
#include "rules/rule_set.h"
#include "rules/table_filter.h"
#include "trail/trail.h"

namespace tandem {

// Decides which of a trail's changes belong to the tables that a stage's patterns select. Patterns use
// current names, while the trail may have older ones, so a change to an unidentifiable table is left out.
class SentTables {
 public:
  // `selection` must outlive it.
  explicit SentTables(const TableFilter& selection) : selection_(selection) {}

  // For a stage's first run. Scans the trail for tables that have since been dropped or renamed, and teaches
  // `rules` their names too.
  void look_ahead(const Trail& trail, RuleSet& rules);
  // For each later run.
  void restore(ByteReader& in);
  void encode(std::string& out) const;

  // Call for each table of each manifest.
  void learn(const CapturedTable& table, bool is_first_manifest);
  void learn(const SchemaChange& change);

  bool takes(const Change& change, Position position);

 private:
  struct Tables {
    std::set<uint64_t> ids;
    std::set<TableName> names;
  };

  void learn_aliases(const TableName& table, const TableAliases& aliases);
  bool takes_rows_of(const TableSchema& table, Position position);

  const TableFilter& selection_;
  // Partitions' aliases. A dropped partition is in no manifest, but its parent's name must still select it.
  std::map<TableName, TableAliases> partitions_;
  // By table id: changes up to here are withheld, though their old name may be selected, since the table was
  // excluded or renamed to an excluded name before the stage first ran.
  std::map<uint64_t, Position> held_through_;
  // Every table seen in a manifest or a schema change. Set only by look_ahead().
  std::optional<Tables> met_;
  // A cache for takes_rows_of(), cleared by learn().
  std::unordered_map<const TableSchema*, bool> chosen_;
};

}  // namespace tandem
