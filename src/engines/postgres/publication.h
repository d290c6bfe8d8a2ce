#pragma once

#include <map>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/connection.h"
#include "engines/postgres/logged_tables.h"

namespace tandem::postgres {

constexpr std::string_view full_identity_harm =
    "it needs REPLICA IDENTITY FULL, which would make the application's updates fail because of a virtual "
    "generated column, or of a publication that leaves columns out";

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
  // As Source::follow(). `unversioned` still lack the version triggers that they need.
  Following set_tables(const std::vector<SourceTable>& tables, const std::vector<TableName>& unversioned);
  void drop();

  // Names by oid.
  using TableSet = std::map<uint64_t, std::string>;
  // Those of `tables` whose identity must become FULL.
  TableSet lacking_identity(const std::vector<SourceTable>& tables);
  // Those whose updates would fail if they were published with the full identity that they need.
  TableSet harmed_by_identity(const std::vector<SourceTable>& tables);

 private:
  std::map<uint64_t, LoggedTable> members();
  // Gives each table the identity that it needs. Returns, by oid, why some are not fit to be published.
  std::map<uint64_t, std::string> make_fit(const std::vector<SourceTable>& tables);
  bool change_members(const std::vector<TableName>& added, const std::vector<TableName>& dropped);

  Connection& connection_;
  const CaptureSetup& setup_;
  std::string name_;
};

}  // namespace tandem::postgres
