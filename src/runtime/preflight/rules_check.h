#pragma once

#include "connector/source.h"
#include "connector/target.h"
#include "rules/rule_set.h"
#include "runtime/setup/setup.h"

// What `check` has to say about rules and handlers.

namespace tandem {

struct RuledSource {
  // With their shapes, as the stage gets them.
  std::vector<SourceTable> tables;
  // Those among them that the stage has yet to see a schema change of. Its rules may go by older names.
  std::set<TableName> unsteady;
  std::vector<TableAliases> sequences;
  // Otherwise some tables could not be listed.
  bool is_complete = true;
  // The capture whose logging decides which old values there are.
  std::string capture;
};

std::vector<TableAliases> sequence_aliases(const std::vector<Definition>& sequences);
// Whether the source's table is still what the manifest says.
bool is_as_captured(const TableSchema& stored, const CapturedTable& captured);

// By their names on the source: those of `stored` that have schema changes which a stage at that position has
// yet to see. Nothing for one that has not begun.
std::set<TableName> tables_changed_after(std::optional<Position> position, const Manifest& manifest,
                                         const std::vector<SourceTable>& stored);

void list_rules(const StageRules& rules, Diagnostics& diagnostics);
// Returns whether they fit.
bool check_rules(const Config& config, const RuleSet& rules, const RuledSource& source,
                 Diagnostics& diagnostics);
void check_handlers(const Setup& setup, const ApplyConfig& apply, Target& target, Diagnostics& diagnostics);

}  // namespace tandem
