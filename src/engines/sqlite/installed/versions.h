#pragma once

#include <string>
#include <vector>

#include "engines/sqlite/client/database.h"
#include "model/table_schema.h"
#include "model/version.h"

namespace tandem::sqlite {

TableName version_table(const TableSchema& table);

// The triggers that give each write to a multi-writer table a version, as one stage needs them. A trigger
// stays for as long as any stage on the database does.
class VersionTriggers {
 public:
  // `database` must outlive it.
  VersionTriggers(Database& database, std::string stage_id)
      : database_(database), stage_id_(std::move(stage_id)) {}

  // Makes `tables` exactly the stage's. Outside a transaction, and only writes if it must.
  void keep(const std::vector<TableSchema>& tables, const Site& site);
  // Inside a transaction.
  void remove() { reconcile({}, {}, true); }
  std::vector<std::string> claimed();

 private:
  bool reconcile(const std::vector<TableSchema>& tables, const Site& site, bool may_write);
  void drop_unused();

  Database& database_;
  std::string stage_id_;
  // Two setups may call a database by different names, and must not keep overruling each other.
  bool has_set_site_ = false;
};

}  // namespace tandem::sqlite
