#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "model/table_schema.h"

namespace tandem::postgres {

// What the first copy must know beyond pg_dump's statements. The numbers are oids, as the dump has them.
struct DumpFacts {
  struct Check {
    // Ready for SQL.
    std::string name;
    // Empty if it is only inherited.
    std::string definition;
  };

  // The indexes and constraints by which apply finds rows.
  std::set<int64_t> keys;
  // From version 17 on, an index is built under an empty search path, which these indexes' functions may not
  // work with. They read no table, so the indexes are created before the rows, with nothing to build.
  std::set<int64_t> early_indexes;
  std::set<int64_t> security_definers;
  std::set<int64_t> filled_views;
  // Checks that call functions, which may read tables that the copy fills later.
  std::multimap<int64_t, Check> late_checks;
  // For a child table whose columns are in another order than CREATE TABLE would give: SQL that creates
  // `column_order_table`, a temporary first parent that imposes the order. Values of the row type depend on
  // it.
  std::map<int64_t, std::string> column_orders;
  // The replica identities that tables had before Tandem changed them.
  std::map<TableName, std::string> identities;
};

constexpr const char* column_order_table = "tandem.column_order";

// `tables` is an array of the oids of the tables to be copied.
DumpFacts read_dump_facts(Connection& connection, const std::string& tables);

}  // namespace tandem::postgres
