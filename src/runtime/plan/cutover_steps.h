#pragma once

#include <string>
#include <vector>

#include "connector/schema_reader.h"
#include "connector/target.h"

// What a cutover sets on the target: the database's settings, and the triggers that fire for replicated rows
// too.
namespace tandem {

struct NamedCutoverStep : CutoverStep {
  std::string object;
};

// Returns why some cannot be made. Unless `is_final`, those that the apply would have to undo are only tried.
std::vector<std::string> run_cutover_steps(const std::vector<NamedCutoverStep>& steps, bool is_final,
                                           Target& target);

// An apply that goes on after a cutover must first undo them.
bool has_cutover_steps(Target& target);
void undo_cutover_steps(Target& target, const FencingToken& fencing_token);

}  // namespace tandem
