#include "engines/sqlite/capture/later_observations.h"

#include <limits>
#include <utility>

namespace tandem::sqlite {
namespace {

// A newer limit that is no higher makes an older one useless, so the limits that are kept rise with their
// positions. `absent_at` is the position of the newest earlier limit below the row's rowid.
Database& with_tables(Database& database) {
  database.execute(R"(
    CREATE TEMP TABLE IF NOT EXISTS _tandem_later (
      source INTEGER, key, position INTEGER, is_present INTEGER, absent_at INTEGER,
      PRIMARY KEY (source, key, position)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS temp._tandem_later_arrivals ON _tandem_later (absent_at) WHERE absent_at IS NOT NULL;
    CREATE TEMP TABLE IF NOT EXISTS _tandem_limits (
      source INTEGER, highest INTEGER, position INTEGER, PRIMARY KEY (source, highest)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS temp._tandem_limits_in_order ON _tandem_limits (source, position);
    DELETE FROM temp._tandem_later; DELETE FROM temp._tandem_limits)");
  return database;
}

}  // namespace

LaterObservations::LaterObservations(Database& database)
    : database_(with_tables(database)),
      add_(database, "INSERT OR IGNORE INTO temp._tandem_later VALUES (?1, ?2, ?3, ?4, nullif(?5, 0))"),
      drop_limits_(database, "DELETE FROM temp._tandem_limits WHERE source = ?1 AND highest >= ?2"),
      add_limit_(database, "INSERT INTO temp._tandem_limits VALUES (?1, ?2, ?3)"),
      last_absence_(database,
                    "SELECT position FROM temp._tandem_limits WHERE source = ?1 AND highest < ?2 ORDER BY "
                    "highest DESC LIMIT 1"),
      first_(database,
             "SELECT position, is_present AND coalesce(absent_at, 0) <= ?3 FROM temp._tandem_later "
             "WHERE source = ?1 AND key = ?2 AND position > ?3 ORDER BY position LIMIT 1"),
      limit_since_(database,
                   "SELECT highest FROM temp._tandem_limits WHERE source = ?1 AND position > ?2 ORDER BY "
                   "position LIMIT 1"),
      forget_(database, "DELETE FROM temp._tandem_later WHERE source = ?1 AND key = ?2 AND position = ?3") {}

int64_t LaterObservations::last_absence(int64_t source, const Value& key) {
  if (key.form() != Value::Form::integer || !last_absence_.bind(1, source).bind(2, key).step()) return 0;
  const int64_t position = last_absence_.number();
  last_absence_.reset();
  return position;
}

void LaterObservations::add(int64_t source, const Value& key, int64_t position, bool is_present) {
  is_empty_ = false;
  add_.bind(1, source).bind(2, key).bind(3, position).bind(4, int64_t{is_present ? 1 : 0});
  add_.bind(5, is_present ? last_absence(source, key) : 0).run();
}

void LaterObservations::add_limit(int64_t source, int64_t highest_rowid, int64_t position) {
  is_empty_ = false;
  drop_limits_.bind(1, source).bind(2, highest_rowid).run();
  add_limit_.bind(1, source).bind(2, highest_rowid).bind(3, position).run();
}

std::optional<int64_t> LaterObservations::state_at(int64_t source, const Value& key, int64_t at) {
  if (!has_any_after(at)) return std::nullopt;
  if (!first_.bind(1, source).bind(2, key).bind(3, at).step()) {
    return last_absence(source, key) > at ? std::optional<int64_t>(0) : std::nullopt;
  }
  const int64_t state = first_.number(1) != 0 ? first_.number(0) : 0;
  first_.reset();
  return state;
}

int64_t LaterObservations::limit_since(int64_t source, int64_t at) {
  if (!limit_since_.bind(1, source).bind(2, at).step()) return std::numeric_limits<int64_t>::max();
  const int64_t limit = limit_since_.number();
  limit_since_.reset();
  return limit;
}

void LaterObservations::forget(int64_t source, const Value& key, int64_t position) {
  if (position <= end_) forget_.bind(1, source).bind(2, key).bind(3, position).run();
}

void LaterObservations::clear() {
  if (!std::exchange(is_empty_, true)) {
    database_.execute("DELETE FROM temp._tandem_later; DELETE FROM temp._tandem_limits");
  }
}

}  // namespace tandem::sqlite
