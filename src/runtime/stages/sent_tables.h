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

// Which of a trail's changes are of the tables that a stage's patterns select. Patterns go by today's names,
// while a trail may be older, so a change of a table that cannot be placed is left out.
class SentTables {
 public:
  // `selection` must outlive it.
  explicit SentTables(const TableFilter& selection) : selection_(selection) {}

  // For a stage's first run. The trail may start with tables that have since gone or been renamed, which
  // `rules` learn too.
  void look_ahead(const Trail& trail, RuleSet& rules);
  // For each later run.
  void restore(ByteReader& in);
  void encode(std::string& out) const;

  // Of each table in each manifest.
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
  // A partition that has been dropped is in no manifest, but its changes still go by its parent's name.
  std::map<TableName, TableAliases> partitions_;
  // By id: tables that had been renamed to what the patterns leave out before the stage first ran.
  std::map<uint64_t, Position> held_through_;
  // All that manifests and schema changes have shown. Only after look_ahead().
  std::optional<Tables> met_;
  // Answers, until the next thing is learnt.
  std::unordered_map<const TableSchema*, bool> chosen_;
};

}  // namespace tandem
