#pragma once

#include <functional>
#include <memory>

#include "connector/source.h"
#include "rules/row_transform.h"

namespace tandem {

// What a target's table should hold, where rules make it differ from the source's table.
struct RuledTable {
  // One for each source table: several if tables are merged with no shard key. All have the same key.
  std::vector<std::unique_ptr<RowTransform>> parts;
  Placement placement;
  std::vector<std::string> incomparable;
  bool keeps_subset = true;
};

// An apply's tables as its rules make them, under their names in the trail. For one thread at a time.
class RuledTables {
 public:
  // Picks and shapes the tables that the capture reads.
  using Captured = std::function<std::vector<SourceTable>(const std::vector<SourceTable>&)>;
  RuledTables(std::function<RuleChain()> load_rules, Captured captured, TableFilter of_apply, Clock& clock)
      : load_rules_(std::move(load_rules)),
        captured_(std::move(captured)),
        of_apply_(std::move(of_apply)),
        clock_(clock) {}

  // Takes all the source's tables, and returns the apply's tables as the rules make them.
  std::vector<SourceTable> take_in(const std::vector<SourceTable>& stored);
  // As of the last take_in(). Null for a table that the rules leave unchanged.
  std::shared_ptr<RuledTable> find(const TableName& table) const;

 private:
  bool join_merged(std::unique_ptr<RowTransform>& transform, const TableAliases& aliases,
                   std::vector<SourceTable>& shown);

  std::function<RuleChain()> load_rules_;
  Captured captured_;
  TableFilter of_apply_;
  Clock& clock_;
  std::map<TableName, std::shared_ptr<RuledTable>> tables_;
};

}  // namespace tandem
