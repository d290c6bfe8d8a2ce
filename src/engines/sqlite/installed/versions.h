#pragma once

#include <string>
#include <vector>

#include "engines/sqlite/client/database.h"
#include "model/table_schema.h"
#include "model/version.h"

namespace tandem::sqlite {

TableName version_table(const TableSchema& table);

// Installs, for one stage, the triggers that give each write to a multi-writer table a version. A trigger
// stays for as long as any stage on the database needs it.
class VersionTriggers {
 public:
  // `database` must outlive it.
  VersionTriggers(Database& database, std::string stage_id)
      : database_(database), stage_id_(std::move(stage_id)) {}

  // Makes `tables` exactly those that this stage needs. Call outside a transaction. It takes the write lock
  // only if something must change.
  void keep(const std::vector<TableSchema>& tables, const Site& site);
  // Inside a transaction.
  void remove() { reconcile({}, {}, true); }
  std::vector<std::string> claimed();

 private:
  bool reconcile(const std::vector<TableSchema>& tables, const Site& site, bool may_write);
  void drop_unused();

  Database& database_;
  std::string stage_id_;
  // The site's name is enforced only once: two setups may name a database differently, and would otherwise
  // keep replacing each other's triggers.
  bool has_set_site_ = false;
};

}  // namespace tandem::sqlite
