#include "engines/postgres/records.h"

#include "engines/postgres/own_schema.h"

namespace tandem::postgres {

std::vector<TargetRecord> Records::read_all(const std::string& kind) {
  Connection& connection = pipeline_.settle();
  if (!has_own_table(connection, "records")) return {};
  if (connection.in_transaction()) lock_own_schema(connection);
  const Result found = connection.query(
      "SELECT apply_id, key, value FROM tandem.records WHERE kind = $1 ORDER BY key", {kind});
  std::vector<TargetRecord> records;
  records.reserve(found.rows());
  for (int row = 0; row < found.rows(); ++row) {
    records.push_back({found.text(row, 0), found.text(row, 1), found.bytes(row, 2)});
  }
  return records;
}

std::string Records::read(const std::string& apply_id, const std::string& kind, const std::string& key) {
  std::string value;
  pipeline_.enqueue(
      statement("SELECT value FROM tandem.records WHERE apply_id = $1 AND kind = $2 AND key = $3",
                {apply_id, kind, key}),
      [&](const Result& found) {
        if (found.rows() > 0) value = found.bytes(0, 0);
      });
  pipeline_.settle();
  return value;
}

void Records::write(const std::string& apply_id, const std::string& kind, const std::string& key,
                    const std::string& value) {
  Statement insert = statement(
      "INSERT INTO tandem.records VALUES ($1, $2, $3, $4) ON CONFLICT (kind, apply_id, key) DO UPDATE SET "
      "value = $4",
      {apply_id, kind, key});
  insert.add_binary(value);
  pipeline_.enqueue(insert);
}

void Records::erase(const std::string& apply_id, const std::string& kind, const std::string& key_prefix) {
  pipeline_.enqueue(statement(
      "DELETE FROM tandem.records WHERE apply_id = $1 AND kind = $2 AND key >= $3 AND key < $3 || '~'",
      {apply_id, kind, key_prefix}));
}

void Records::trim(const std::string& apply_id, const std::string& kind, const std::string& lowest_key,
                   uint64_t most_bytes) {
  pipeline_.enqueue(statement(R"(
    DELETE FROM tandem.records WHERE apply_id = $1 AND kind = $2 AND key <= (
      SELECT max(key) FROM (SELECT key, sum(octet_length(value)) OVER (ORDER BY key DESC) AS bytes
                            FROM tandem.records WHERE apply_id = $1 AND kind = $2) newer
      WHERE key < $3 OR bytes > $4))",
                              {apply_id, kind, lowest_key, std::to_string(most_bytes)}));
}

}  // namespace tandem::postgres
