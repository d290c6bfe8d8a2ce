#include "engines/postgres/client/locks.h"

#include "base/bytes.h"
#include "base/log.h"

#include <algorithm>
#include <array>

namespace tandem::postgres {

bool try_with_locks(Connection& connection, LockStrength strength, const std::function<void()>& work) {
  try {
    connection.execute(fmt::format("BEGIN; SET LOCAL lock_timeout = '{}'",
                                   strength == LockStrength::strong ? "200ms" : "2s"));
    work();
    connection.execute("COMMIT");
    return true;
  } catch (const ServerError& error) {
    // The table or its schema has just gone or been altered, or an event trigger has done the work already.
    constexpr std::array raced = {"42P01", "3F000", "42703", "42704", "42710", "42809", "42601", "22023"};
    const bool is_overtaken = std::ranges::count(raced, error.sqlstate()) > 0 || error.lost_catalog_race();
    if (!error.is_lock_timeout() && !is_overtaken) throw;
    log::debug("giving way: {}", error.what());
    connection.execute("ROLLBACK");
    return false;
  }
}

void retry_while_locked(std::string_view table, const std::function<bool()>& try_once) {
  constexpr int attempts = 20;
  for (int attempt = 1; !try_once(); ++attempt) {
    if (attempt == attempts) {
      throw transient_error(fmt::format("{} stays locked", table),
                            "run the command again when the long transaction that uses it has ended");
    }
    system_clock().sleep(500ms, {});
  }
}

// Waits briefly, because a session that has just been closed takes a moment to release its lock.
bool try_stage_lock(Connection& connection, const std::string& stage_id) {
  try {
    connection.execute(
        fmt::format("SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_lock({})", checksum(stage_id) >> 1));
    return true;
  } catch (const ServerError& error) {
    if (!error.is_lock_timeout()) throw;
    return false;
  }
}

}  // namespace tandem::postgres
