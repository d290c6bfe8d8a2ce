#include "engines/mysql/mysql.h"
#include "engines/postgres/postgres.h"
#include "engines/sqlite/sqlite.h"
#include "runtime/setup/engines.h"

namespace tandem {

const Engine& engine_for(const DatabaseUrl& url) {
  static const Engine postgres{postgres::open_source,
                               postgres::open_target,
                               postgres::open_viewer,
                               postgres::describe_log_holder,
                               postgres::remap,
                               Typing::of_columns,
                               postgres::portability(),
                               postgres::open_schema_reader,
                               postgres::open_write_watch,
                               postgres::match_large_objects,
                               postgres::admin_sql};
  static const Engine sqlite{
      sqlite::open_source,     sqlite::open_target, sqlite::open_viewer,   sqlite::describe_log_holder,
      sqlite::remap,           Typing::of_values,   sqlite::portability(), sqlite::open_schema_reader,
      sqlite::open_write_watch};
  static const Engine mysql{
      mysql::open_source,     mysql::open_target, mysql::open_viewer,   mysql::describe_log_holder,
      mysql::remap,           Typing::of_columns, mysql::portability(), mysql::open_schema_reader,
      mysql::open_write_watch};
  if (url.engine == "postgresql") return postgres;
  return url.engine == "sqlite" ? sqlite : mysql;
}

}  // namespace tandem
