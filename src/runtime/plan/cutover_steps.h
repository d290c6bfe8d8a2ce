#pragma once

#include <string>
#include <vector>

#include "connector/schema_reader.h"
#include "connector/target.h"

// What a cutover sets on the target: a database setting, or a trigger that also fires for replicated rows.
namespace tandem {

struct NamedCutoverStep : CutoverStep {
  std::string object;
};

// Returns why steps failed. Unless `is_final`, steps that the apply would have to undo are rolled back.
std::vector<std::string> run_cutover_steps(const std::vector<NamedCutoverStep>& steps, bool is_final,
                                           Target& target);

// Whether a cutover has left steps on the target, which an apply must undo before it resumes.
bool has_cutover_steps(Target& target);
void undo_cutover_steps(Target& target, const FencingToken& fencing_token);

}  // namespace tandem
