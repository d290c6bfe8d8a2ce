#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "connector/schema_step.h"
#include "model/definition.h"

namespace tandem {

// Appends to `steps` the steps that create these objects on a target.
void add_steps_to_create(const std::vector<Definition>& objects, SchemaEditor& editor,
                         std::vector<SchemaStep>& steps);

}  // namespace tandem
