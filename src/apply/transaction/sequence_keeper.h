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
  // How many values the target keeps ahead.
  int64_t headroom = 0;
  // Others draw from the target's sequences too, or set them.
  bool is_shared = false;
  // What is set there comes back as a mark.
  bool is_in_loop = false;
};

// Where a sequence must be put for the mark's sake. Nothing if it can stay.
std::optional<SequenceValue> value_for(const SequenceUpdate& update, const SequenceState& target,
                                       const SequenceSettings& settings);
// Why the target's sequence cannot follow the source's. Empty if it can.
std::string why_unfit(const SequenceUpdate& update, const std::optional<SequenceState>& target);

// Keeps a target's sequences beyond their marks. A sequence is set once, however many marks it has had.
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
