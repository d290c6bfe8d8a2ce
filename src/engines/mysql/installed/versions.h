#pragma once

#include <string>
#include <vector>

#include "engines/mysql/client/connection.h"
#include "model/version.h"

namespace tandem::mysql {

// The triggers and tables that give rows their versions. They stay for as long as any stage needs them.
class VersionTriggers {
 public:
  VersionTriggers(Connection& connection, std::string stage_id)
      : connection_(connection), stage_id_(std::move(stage_id)) {}

  // Makes `tables` exactly those that this stage needs. Throws a transient error if a table is locked. Call
  // it outside a transaction.
  void keep(const std::vector<TableSchema>& tables, const Site& site);

 private:
  void install(const TableSchema& table, const Site& site);
  void run_briefly(const std::string& statement);

  Connection& connection_;
  std::string stage_id_;
};

}  // namespace tandem::mysql
