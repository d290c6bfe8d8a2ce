#pragma once

#include "connector/source.h"
#include "connector/target.h"
#include "rules/rule_set.h"
#include "runtime/setup/setup.h"

// The input of the checks of rules and handlers.

namespace tandem {

struct RuledSource {
  // As the stage gets them, shaped by the logging plan.
  std::vector<SourceTable> tables;
  // The tables with a schema change that the stage has not seen yet. Its rules may use their older names.
  std::set<TableName> unsteady;
  std::vector<TableAliases> sequences;
  // False if some tables could not be listed.
  bool is_complete = true;
  // The capture whose logging decides which old values there are.
  std::string capture;
};

std::vector<TableAliases> sequence_aliases(const std::vector<Definition>& sequences);
// Whether the source's table is still what the manifest says.
bool is_as_captured(const TableSchema& stored, const CapturedTable& captured);

// The tables of `stored`, by their source names, with schema changes that a stage at `position` has not seen
// yet. Empty for a stage that has no position.
std::set<TableName> tables_changed_after(std::optional<Position> position, const Manifest& manifest,
                                         const std::vector<SourceTable>& stored);

void list_rules(const StageRules& rules, Diagnostics& diagnostics);
// Returns whether the rules fit the tables.
bool check_rules(const Config& config, const RuleSet& rules, const RuledSource& source,
                 Diagnostics& diagnostics);
void check_handlers(const Setup& setup, const ApplyConfig& apply, Target& target, Diagnostics& diagnostics);

}  // namespace tandem
