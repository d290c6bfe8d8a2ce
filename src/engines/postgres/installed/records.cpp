#include "engines/postgres/installed/records.h"

#include "engines/postgres/installed/own_schema.h"

namespace tandem::postgres {

bool Records::is_installed() {
  if (!is_installed_) is_installed_ = pipeline_.answer(statement(own_table_query, {"records"}))->flag();
  return is_installed_;
}

std::shared_ptr<const Result> Records::ask_for_all(const std::string& kind, bool in_transaction) {
  if (in_transaction) pipeline_.ask(statement(own_schema_lock));
  return pipeline_.ask(
      statement("SELECT apply_id, key, value FROM tandem.records WHERE kind = $1 ORDER BY key", {kind}));
}

std::vector<TargetRecord> Records::read_all(const std::string& kind, bool in_transaction) {
  if (!is_installed()) return {};
  const auto answer = ask_for_all(kind, in_transaction);
  pipeline_.sync();
  const Result& found = *answer;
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
  pipeline_.sync();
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
  // Two statements, since an OR would keep the index from ending the scan.
  const std::string erase_all = "DELETE FROM tandem.records WHERE apply_id = $1 AND kind = $2";
  pipeline_.enqueue(key_prefix.empty() ? statement(erase_all, {apply_id, kind})
                                       : statement(erase_all + " AND key >= $3 AND key < $3 || '~'",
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
