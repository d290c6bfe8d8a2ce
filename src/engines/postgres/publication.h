#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// A capture's publication, and the replica identities that its tables need. Publishing a table with no
// identity would make the application's updates fail, so the identity always comes first and goes last.
// Both arguments must outlive it.
class Publication {
 public:
  Publication(Connection& connection, const CaptureSetup& setup);

  bool exists();
  // Throws unless it exists and publishes every kind of change.
  void verify();
  void create();
  // As Source::follow().
  std::optional<std::vector<CapturedTable>> set_tables(const std::vector<SourceTable>& tables);
  void drop();

  // Those of `tables` whose identity must become FULL.
  std::vector<TableName> lacking_identity(const std::vector<SourceTable>& tables);
  // Throws if a full identity would make the application's updates of one of `tables` fail.
  void require_harmless(const std::vector<SourceTable>& tables);

 private:
  struct Member {
    TableName name;
    // Of its row in pg_publication_rel, which is new each time that the table is added.
    int64_t membership_oid = 0;
  };

  std::map<uint64_t, Member> members();
  bool change_members(const std::vector<TableName>& added, const std::vector<TableName>& dropped);

  Connection& connection_;
  const CaptureSetup& setup_;
  std::string name_;
};

}  // namespace tandem::postgres
