#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/settings/map_rule.h"
#include "model/table_schema.h"
#include "rules/table_filter.h"

namespace tandem {

// Gives tables and columns their names on the other side. Of the rules that match a table, the first that
// names it or a column counts, and each can leave columns out.
class TableMap {
 public:
  TableMap() = default;
  // Throws a usage error for a pattern or a name that is not valid.
  explicit TableMap(const std::vector<MapRule>& rules);

  TableName name_of(const TableName& table, const TableAliases& aliases) const;
  // Nothing if the column is left out.
  std::optional<std::string> name_of_column(const std::string& column, const TableAliases& table) const;

  // The column's new name, even if it is left out.
  std::string renamed_column(const std::string& column, const TableAliases& table) const;

 private:
  struct Rule {
    TablePattern table;
    // Templates. An empty schema stays as it is.
    TableName to;
    std::vector<std::pair<TablePattern, std::string>> rename;
    std::vector<TablePattern> drop;
    std::vector<TablePattern> keep;
  };

  std::vector<Rule> rules_;
};

}  // namespace tandem
