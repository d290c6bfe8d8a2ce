#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"
#include "engines/postgres/installed/logged_tables.h"

namespace tandem::postgres {

constexpr std::string_view full_identity_harm =
    "it needs REPLICA IDENTITY FULL, which would make the application's updates fail because of a virtual "
    "generated column, or of a publication that leaves columns out";

// A capture's publication, and the replica identities that its tables need. Publishing a table with no
// identity would make the application's updates fail, so the identity is set first and restored last.
//
// Where it can, it publishes all tables rather than list them. A new table then needs no ALTER PUBLICATION,
// whose lock would make the application's migrations wait for each other.
//
// Both arguments must outlive it.
class Publication {
 public:
  Publication(Connection& connection, const CaptureSetup& setup);

  bool exists();
  // Throws unless it exists and publishes every kind of change.
  void verify();
  // These are as in ChangeLog.
  std::vector<std::string> create(bool may_take_all, const std::stop_token& stop);
  CapturedTables set_tables(const WantedTables& wanted);
  void drop();

  // Names by oid.
  using TableSet = std::map<uint64_t, std::string>;
  // Those of `tables` whose identity must change.
  TableSet lacking_identity(const std::vector<SourceTable>& tables);
  // The tables whose updates would fail if they were published with the full identity that they need.
  TableSet harmed_by_identity(const std::vector<SourceTable>& tables);

 private:
  std::map<uint64_t, LoggedTable> members();
  bool takes_all();
  // The tables that need an identity for FOR ALL TABLES, including those that are not replicated.
  std::vector<SourceTable> publishable_tables();
  // Returns the tables that are in the way, with the reasons.
  std::map<uint64_t, std::string> try_to_take_all(const std::stop_token& stop);
  bool narrow(const std::vector<uint64_t>& tables);
  // Gives each table the identity that it needs. Returns, by oid, why some are not fit to be published.
  std::map<uint64_t, std::string> make_fit(const std::vector<SourceTable>& tables);
  // `verb` is ADD or DROP. Returns false if some tables could not be locked.
  bool change_members(std::string_view verb, std::span<const TableName> tables);

  Connection& connection_;
  const CaptureSetup& setup_;
  std::string name_;
};

}  // namespace tandem::postgres
