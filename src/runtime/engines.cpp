#include "runtime/engines.h"

#include "engines/postgres/postgres.h"
#include "engines/sqlite/sqlite.h"

namespace tandem {

const Engine& engine_for(const DatabaseUrl& url) {
  static const Engine postgres{postgres::open_source,         postgres::open_target, postgres::open_viewer,
                               postgres::describe_log_holder, postgres::remap,       Typing::of_columns};
  static const Engine sqlite{sqlite::open_source,         sqlite::open_target, sqlite::open_viewer,
                             sqlite::describe_log_holder, sqlite::remap,       Typing::of_values};
  if (url.engine == "postgresql") return postgres;
  if (url.engine == "sqlite") return sqlite;
  throw usage_error(fmt::format("{} is not supported by this version of Tandem", url.engine),
                    "use PostgreSQL or SQLite");
}

}  // namespace tandem
