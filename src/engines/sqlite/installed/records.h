#pragma once

#include <string>
#include <vector>

#include "connector/target.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// The table _tandem_records, behind RecordStore. A shared record has an empty apply id.
class Records {
 public:
  // `database` must outlive it.
  explicit Records(Database& database) : database_(database) {}

  std::vector<TargetRecord> read_all(const std::string& kind);
  std::string read(const std::string& apply_id, const std::string& kind, const std::string& key);
  void write(const std::string& apply_id, const std::string& kind, const std::string& key,
             const std::string& value);
  void erase(const std::string& apply_id, const std::string& kind, const std::string& key_prefix);
  void trim(const std::string& apply_id, const std::string& kind, const std::string& lowest_key,
            uint64_t most_bytes);

 private:
  Statement about(const std::string& apply_id, const std::string& kind, const std::string& key,
                  const std::string& text);

  Database& database_;
};

}  // namespace tandem::sqlite
