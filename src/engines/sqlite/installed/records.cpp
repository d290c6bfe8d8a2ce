#include "engines/sqlite/installed/records.h"

namespace tandem::sqlite {

// Prepares `text`, and binds the other arguments to ?1, ?2 and ?3.
Statement Records::about(const std::string& apply_id, const std::string& kind, const std::string& key,
                         const std::string& text) {
  Statement statement = database_.prepare(text);
  statement.bind(1, apply_id).bind(2, kind).bind(3, key);
  return statement;
}

std::vector<TargetRecord> Records::read_all(const std::string& kind) {
  std::vector<TargetRecord> records;
  if (!database_.has_table("_tandem_records")) return records;
  Statement found =
      database_.prepare("SELECT apply_id, key, value FROM _tandem_records WHERE kind = ?1 ORDER BY key");
  for (found.bind(1, kind); found.step();) records.push_back({found.text(0), found.text(1), found.text(2)});
  return records;
}

std::string Records::read(const std::string& apply_id, const std::string& kind, const std::string& key) {
  Statement found = about(apply_id, kind, key,
                          "SELECT value FROM _tandem_records WHERE apply_id = ?1 AND kind = ?2 AND key = ?3");
  return found.step() ? found.text() : "";
}

void Records::write(const std::string& apply_id, const std::string& kind, const std::string& key,
                    const std::string& value) {
  about(apply_id, kind, key, "INSERT OR REPLACE INTO _tandem_records VALUES (?1, ?2, ?3, ?4)")
      .bind_bytes(4, value)
      .run();
}

void Records::erase(const std::string& apply_id, const std::string& kind, const std::string& key_prefix) {
  // Every text sorts before a blob. An OR would keep the index from ending the scan.
  about(apply_id, kind, key_prefix,
        "DELETE FROM _tandem_records WHERE apply_id = ?1 AND kind = ?2 AND key >= ?3 AND "
        "key < iif(?3 = '', x'', ?3 || '~')")
      .run();
}

// Reads first, so that the write lock is taken only if there is something to delete.
void Records::trim(const std::string& apply_id, const std::string& kind, const std::string& lowest_key,
                   uint64_t most_bytes) {
  Statement newest_to_go = about(apply_id, kind, lowest_key, R"(
    SELECT max(key) FROM (SELECT key, sum(length(value)) OVER (ORDER BY key DESC) AS bytes
                          FROM _tandem_records WHERE apply_id = ?1 AND kind = ?2)
    WHERE key < ?3 OR bytes > ?4)");
  newest_to_go.bind(4, static_cast<int64_t>(most_bytes)).step();
  const std::string key = newest_to_go.text();
  newest_to_go.reset();
  if (key.empty()) return;
  about(apply_id, kind, key, "DELETE FROM _tandem_records WHERE apply_id = ?1 AND kind = ?2 AND key <= ?3")
      .run();
}

}  // namespace tandem::sqlite
