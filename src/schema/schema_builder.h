#pragma once

#include <map>
#include <mutex>

#include "copy/copy_records.h"
#include "copy/writer_pool.h"

namespace tandem {

// Runs the schema steps that are stored on a target. Each commits together with the removal of its
// record, so after a crash the work goes on where it was.
class SchemaBuilder {
 public:
  // `target` and `pool` must outlive it.
  SchemaBuilder(Target& target, FencingToken fencing_token, const WriterPool& pool);

  bool is_done() const { return pending_.empty(); }
  void run(SchemaStep::Phase phase, const std::stop_token& stop);

 private:
  void run_side_by_side(SchemaStep::Phase phase, const std::stop_token& stop);
  void run_step(Target& target, const FencingToken& fencing_token, const SchemaStep& step);
  // Returns the error if the step failed.
  std::optional<Error> try_step(Target& target, const FencingToken& fencing_token, const SchemaStep& step);
  void give_up(Target& target, const FencingToken& fencing_token, const SchemaStep& step,
               const std::string& why);
  std::vector<SchemaStep> take_with_parts(uint64_t number);

  Target& target_;
  FencingToken fencing_token_;
  const WriterPool& pool_;
  std::mutex mutex_;
  std::map<uint64_t, SchemaStep> pending_;
};

}  // namespace tandem
