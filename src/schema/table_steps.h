#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "connector/schema_step.h"
#include "model/definition.h"

namespace tandem {

// Adds the steps that create these objects on a target, numbered after those that are there.
void add_steps_to_create(const std::vector<Definition>& objects, SchemaEditor& editor,
                         std::vector<SchemaStep>& steps);

}  // namespace tandem
