#include "runtime/engines.h"

#include "bridge/foreign_target.h"
#include "engines/mysql/mysql.h"
#include "engines/postgres/postgres.h"
#include "engines/sqlite/sqlite.h"

namespace tandem {

const Engine& engine_for(const DatabaseUrl& url) {
  static const Engine postgres{postgres::open_source,         postgres::open_target, postgres::open_viewer,
                               postgres::describe_log_holder, postgres::remap,       Typing::of_columns,
                               postgres::portability()};
  static const Engine sqlite{sqlite::open_source,         sqlite::open_target, sqlite::open_viewer,
                             sqlite::describe_log_holder, sqlite::remap,       Typing::of_values,
                             sqlite::portability()};
  static const Engine mysql{mysql::open_source,         mysql::open_target, mysql::open_viewer,
                            mysql::describe_log_holder, mysql::remap,       Typing::of_columns,
                            mysql::portability()};
  if (url.engine == "postgresql") return postgres;
  return url.engine == "sqlite" ? sqlite : mysql;
}

std::optional<Crossing> crossing_for(const DatabaseUrl& source, const DatabaseUrl& target) {
  if (source.engine == target.engine) return std::nullopt;
  return Crossing{engine_for(source).portability, engine_for(target).portability};
}

std::unique_ptr<Target> open_target(const DatabaseUrl& source, const DatabaseUrl& target,
                                    const std::string& apply_id, const std::stop_token& stop) {
  std::unique_ptr<Target> own = engine_for(target).open_target(target, apply_id, stop);
  const auto crossing = crossing_for(source, target);
  return crossing ? make_foreign_target(std::move(own), *crossing) : std::move(own);
}
}  // namespace tandem
