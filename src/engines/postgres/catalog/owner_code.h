#pragma once

#include <optional>
#include <string>

#include "engines/postgres/client/connection.h"
#include "engines/postgres/client/pipeline.h"
#include "model/table_schema.h"

// Writing to a table runs its owner's code: the functions in its checks, indexes, generated columns and
// domains. That code counts on the application's search path, where Tandem's is empty, and must not get
// Tandem's rights.
//
// So such a statement goes through a temporary function that belongs to the table's owner. Inside a SECURITY
// DEFINER function the role cannot be set back, as it could after SET ROLE.
namespace tandem::postgres {

struct OwnerCode {
  // Ready for SQL.
  std::string role;
  int64_t role_id = 0;
  std::string search_path;
  // Row security or a revoked privilege would be in the role's way, so it writes through a view of Tandem's.
  bool needs_view = false;
  // Some of it computes stored columns.
  bool computes_columns = false;
};

// The name of that view.
constexpr const char* owners_view = "pg_temp._tandem_table";

// An SQL condition on `c`, a row of pg_class, which rules out most tables cheaply.
constexpr std::string_view may_run_code = R"((c.relchecks > 0 OR c.relkind = 'p' OR c.relispartition
  OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND (attgenerated <> '' OR atttypid >= 16384))
  OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))))";

// An SQL condition: the node tree `tree` calls a function that may run SQL.
std::string calls_code(std::string_view tree);

// The same, for one that may read a table. It goes by the words in the function, and in those that it names.
std::string reads_tables(std::string_view tree);

// Nothing if writing to the table runs none. Throws if Tandem's role cannot act as its owner.
std::optional<OwnerCode> find_owner_code(Connection& connection, const TableName& table);

// A statement that runs `write` as the owner, and has a row for each that it wrote. The text of `write` takes
// its values from the text array $1, and `values` is SQL for those, over the parameters of `write`.
Statement as_owner(const OwnerCode& code, Statement write, const std::vector<std::string>& values);
// For such a statement. `scanned` is what a view must select from.
void enqueue_as_owner(Pipeline& pipeline, const OwnerCode& code, const std::string& scanned,
                      const Statement& write, std::function<void(const Result&)> inspect);

// SQL that runs `statements` on a table or a domain, which need not exist yet, in the way that any code calls
// for.
std::string with_code_of(Connection& connection, const TableName& object, const std::string& statements);

// Planning any query on a table prepares its indexes' expressions, which the server then keeps. This has it
// do so under the owner's search path, so that Tandem's own queries need not run under that.
void prepare_indexes(Connection& connection, const TableName& table);
// A statement that does the same.
Statement preparing_indexes(const std::string& search_path, const TableName& table);
// A statement that runs `statement` under that path.
Statement under_path(const std::string& search_path, const std::string& statement);

// An SQL condition on `c`: it may need that.
constexpr std::string_view has_computed_index =
    "(c.relkind = 'p' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indexprs IS NOT NULL OR "
    "indpred IS NOT NULL)))";

}  // namespace tandem::postgres
