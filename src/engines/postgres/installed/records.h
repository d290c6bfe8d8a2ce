#pragma once

#include <string>
#include <vector>

#include "connector/target.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// The table tandem.records. The methods are as in RecordStore. A shared record has an empty apply id.
class Records {
 public:
  // `pipeline` must outlive it.
  explicit Records(Pipeline& pipeline) : pipeline_(pipeline) {}

  // The table is created and dropped together with tandem.progress.
  bool is_installed();
  void note_removal() { is_installed_ = false; }

  // Queues read_all()'s query, for a prefetch. The table must be installed.
  std::shared_ptr<const Result> ask_for_all(const std::string& kind, bool in_transaction);
  std::vector<TargetRecord> read_all(const std::string& kind, bool in_transaction);
  std::string read(const std::string& apply_id, const std::string& kind, const std::string& key);
  // These only queue their statement in the pipeline.
  void write(const std::string& apply_id, const std::string& kind, const std::string& key,
             const std::string& value);
  void erase(const std::string& apply_id, const std::string& kind, const std::string& key_prefix);
  void trim(const std::string& apply_id, const std::string& kind, const std::string& lowest_key,
            uint64_t most_bytes);

 private:
  Pipeline& pipeline_;
  bool is_installed_ = false;
};

}  // namespace tandem::postgres
