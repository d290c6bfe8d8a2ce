#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connector/target.h"
#include "rules/sequence_filter.h"

namespace tandem {

struct SequenceSettings {
  SequenceFilter filter;
  // How many values the target's sequence is kept ahead of the source's.
  int64_t headroom = 0;
  // Others draw from the target's sequences too, or set them.
  bool is_shared = false;
  // A value that is set on the target comes back to the source as a sequence update.
  bool is_in_loop = false;
};

// The value to give the target's sequence for `update`. Nothing if the sequence can stay as it is.
std::optional<SequenceValue> value_for(const SequenceUpdate& update, const SequenceState& target,
                                       const SequenceSettings& settings);
// Why the target's sequence cannot follow the source's. Empty if it can.
std::string why_unfit(const SequenceUpdate& update, const std::optional<SequenceState>& target);

// Keeps a target's sequences at or beyond the source's. write() sets each once, for its latest update.
class SequenceKeeper {
 public:
  // `target` must outlive it.
  SequenceKeeper(Target& target, SequenceSettings settings);

  void add(SequenceUpdate update);
  bool has_work() const { return !updates_.empty() || !postponed_.empty(); }
  // Inside a transaction.
  void write();
  // For a batch that a worker commits. Setting sequences takes round trips and may take table locks, so the
  // worker only stores the updates, by calling the result, and the next write() makes them.
  std::function<void(Target&)> postpone();
  void committed();
  void rolled_back();

 private:
  Target& target_;
  SequenceSettings settings_;
  std::map<TableName, SequenceUpdate> updates_;
  std::map<TableName, SequenceUpdate> postponed_;
  bool has_written_postponed_ = false;
  std::set<TableName> warned_;
};

}  // namespace tandem
