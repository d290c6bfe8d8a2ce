#pragma once

#include <string>
#include <vector>

#include "connector/schema_editor.h"
#include "engines/postgres/client/pipeline.h"
#include "engines/postgres/installed/records.h"

namespace tandem::postgres {

// Closes the row security policies that depend on data which rules have changed. `NOT banned(email)` would
// otherwise show more rows on a target whose table of bans is masked or filtered.
class PolicyGuard {
 public:
  // The references must outlive it.
  PolicyGuard(Pipeline& pipeline, Records& records, const std::string& apply_id)
      : pipeline_(pipeline), records_(records), apply_id_(apply_id) {}

  // As SchemaEditor::guard_policies() and closed_policies().
  void add_tables(const std::vector<AlteredTable>& tables);
  std::vector<Omission> closed();
  void note_schema_change() { is_outdated_ = true; }
  // So that no policy is ever open without having been judged.
  void before_commit();

 private:
  void update(const std::string& apply_id, const std::string& tables);

  Pipeline& pipeline_;
  Records& records_;
  const std::string& apply_id_;
  bool is_outdated_ = false;
};

}  // namespace tandem::postgres
