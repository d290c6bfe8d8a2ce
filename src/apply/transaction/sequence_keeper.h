#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connector/schema_editor.h"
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
  // `editor` must outlive it.
  SequenceKeeper(SchemaEditor& editor, SequenceSettings settings)
      : editor_(editor), settings_(std::move(settings)) {}

  void add(SequenceUpdate update);
  // Inside a transaction.
  void write();
  void forget() { updates_.clear(); }

 private:
  SchemaEditor& editor_;
  SequenceSettings settings_;
  std::map<TableName, SequenceUpdate> updates_;
  std::set<TableName> warned_;
};

}  // namespace tandem
