#pragma once

#include <string>
#include <vector>

#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// Shows an apply's writes to the captures on its target, and tells them where each transaction comes from.
// For one connection, whose triggers are switched off.
class CaptureNotes {
 public:
  // Just after a transaction has begun, and just before it commits.
  void begin(Database& database);
  void end(Database& database, const std::string& apply_id, const std::string& provenance);
  // The transaction has applied a replicated schema change. Otherwise its DDL counts as part of a copy.
  void on_ddl(Database& database);
  void rolled_back() { schema_version_ = -1; }

 private:
  void refresh(Database& database);

  int64_t schema_version_ = -1;
  bool has_ddl_ = false;
  int64_t version_at_begin_ = -1;
  std::vector<std::string> change_tables_;
};

}  // namespace tandem::sqlite
