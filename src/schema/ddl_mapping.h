#pragma once

#include "rules/definition_mapper.h"
#include "schema/ddl_scope.h"

namespace tandem {

// One schema change, in the target's terms.
class DdlMapping {
 public:
  // `alterations` are those that the scope includes. It tells `mapper` which tables are merged.
  DdlMapping(const std::vector<Alteration>& alterations, const DdlScope& scope, const StoredCopies& copies,
             DefinitionMapper& mapper);

  // A new table that is mapped is not among them. It is created when it is copied.
  const std::vector<Alteration>& alterations() const { return mapped_; }
  // These take one of those.
  TableName recorded_name(const Alteration& alteration) const;
  // It may need a table, a column or a row that the target lacks, and rows can do without it.
  bool is_optional(const Alteration& alteration) const;

  // By their recorded names: the tables whose rows must be copied again.
  const std::set<TableName>& rewritten() const { return rewritten_; }

 private:
  const DdlScope& scope_;
  std::vector<Alteration> mapped_;
  std::map<std::string, TableName> recorded_names_;
  std::set<TableName> rewritten_;
};

}  // namespace tandem
