#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/definition.h"
#include "rules/table_filter.h"

namespace tandem {

// Chooses sequences by patterns or, without any, takes all but those of tables that are not chosen.
class SequenceFilter {
 public:
  SequenceFilter() = default;
  SequenceFilter(const std::optional<std::vector<std::string>>& patterns, TableFilter tables)
      : tables_(std::move(tables)) {
    if (patterns) names_.emplace(*patterns, std::vector<std::string>());
  }

  bool selects(const Definition& sequence) const {
    if (names_) return !names_->selects_everything() && names_->selects(aliases_of(sequence));
    return !sequence.belongs_to_table() || tables_.selects(sequence.aliases);
  }

  std::vector<Definition> select(std::vector<Definition> sequences) const {
    std::erase_if(sequences, [&](const Definition& sequence) { return !selects(sequence); });
    return sequences;
  }

  // Throws a usage error for a pattern that matches none.
  void require_matches(const std::vector<Definition>& sequences) const {
    std::vector<TableAliases> aliases;
    aliases.reserve(sequences.size());
    for (const Definition& sequence : sequences) aliases.push_back(aliases_of(sequence));
    if (names_) names_->require_matches(aliases, "sequence");
  }

 private:
  static TableAliases aliases_of(const Definition& sequence) {
    if (sequence.name == sequence.table) return sequence.aliases;
    TableAliases aliases{{sequence.name.to_string()}};
    if (sequence.name.schema == "public") aliases.bare.push_back(sequence.name.name);
    return aliases;
  }

  std::optional<TableFilter> names_;
  TableFilter tables_;
};

}  // namespace tandem
