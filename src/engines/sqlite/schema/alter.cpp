#include "engines/sqlite/schema/alter.h"

#include <fmt/format.h>
#include "base/error.h"

namespace tandem::sqlite {

// SQLite's error names the trigger that is in the way, so drop that table's logging triggers and try again.
void alter_despite_triggers(Database& database, const std::string& statements) {
  constexpr std::string_view blame = "error in trigger _tandem_";
  Transaction transaction(database, Transaction::Kind::write);
  while (true) {
    database.execute("SAVEPOINT statements");
    try {
      database.execute(statements);
      break;
    } catch (const Error& error) {
      const std::string_view why = error.what();
      const size_t at = why.find(blame);
      if (at == std::string_view::npos || !database.in_transaction()) {
        throw Error(error.is_lasting() ? ErrorKind::usage : error.kind(), error.what(),
                    "correct the statements, and leave out BEGIN and COMMIT");
      }
      database.execute("ROLLBACK TO statements");
      const std::string_view rest = why.substr(why.find("_tandem_", at));
      for (const std::string& trigger :
           database.first_column(fmt::format(R"(
        SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB '_tandem_*_[0-9]*_*' AND name NOT GLOB '_tandem_versions_*'
          AND tbl_name = (SELECT tbl_name FROM sqlite_master WHERE name = {0}) UNION SELECT {0})",
                                             enquote(rest.substr(0, rest.find_first_of(" :")), '\'')))) {
        database.execute("DROP TRIGGER " + identifier(trigger));
      }
    }
  }
  if (database.in_transaction()) transaction.commit();
}

}  // namespace tandem::sqlite
