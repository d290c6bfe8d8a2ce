#pragma once

#include <string>
#include <vector>

#include "connector/target.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// The table tandem.records. Each call is as Target's of the same sort; a shared record's apply id is empty.
class Records {
 public:
  // `pipeline` must outlive it.
  explicit Records(Pipeline& pipeline) : pipeline_(pipeline) {}

  // It comes and goes with tandem.progress.
  bool is_installed();
  void note_removal() { is_installed_ = false; }

  // The question that read_all() asks. Only if it is installed.
  std::shared_ptr<const Result> ask_for_all(const std::string& kind, bool in_transaction);
  std::vector<TargetRecord> read_all(const std::string& kind, bool in_transaction);
  std::string read(const std::string& apply_id, const std::string& kind, const std::string& key);
  // These are queued, like rows.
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
