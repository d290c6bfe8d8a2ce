#pragma once

#include <functional>
#include <memory>

#include "connector/source.h"
#include "rules/row_transform.h"

namespace tandem {

// What a target's table is to hold, where rules make that other than a table of the source.
struct RuledTable {
  // Several where tables are merged with no mark. Each has the same columns and key.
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

  // From all the tables of the source.
  std::vector<SourceTable> take_in(const std::vector<SourceTable>& stored);
  // As of the last call. Null for one that is as the source has it.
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
