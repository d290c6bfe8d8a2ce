#pragma once

#include <gtest/gtest.h>

#include "cross_engine/crossing.h"
#include "engines/mysql/catalog/portability.h"
#include "engines/postgres/catalog/portability.h"
#include "engines/sqlite/catalog/portability.h"
#include "support.h"

namespace tandem::cross_engine_tests {

using Lines = std::vector<std::string>;

inline Crossing postgres_to_mysql() { return {postgres::portability(), mysql::portability()}; }
inline Crossing postgres_to_sqlite() { return {postgres::portability(), sqlite::portability()}; }
inline Crossing mysql_to_postgres() { return {mysql::portability(), postgres::portability()}; }
inline Crossing sqlite_to_postgres() { return {sqlite::portability(), postgres::portability()}; }
inline Crossing sqlite_to_mysql() { return {sqlite::portability(), mysql::portability()}; }

// Only PostgreSQL's Portability reads the logical type.
inline Column column_of(const std::string& name, const std::string& type) {
  const auto standard = PortableType::standard(type);
  return {name, standard ? standard->logical : LogicalType::other, type};
}

// public.t (id integer key, v TYPE)
inline TableSchema table_with(const std::string& type) {
  return {1, {"public", "t"}, {column_of("id", "integer"), column_of("v", type)}, {0}};
}

inline std::string first_line(const std::string& all) { return all.substr(0, all.find('\n')); }

}  // namespace tandem::cross_engine_tests
