#pragma once

#include <memory>

#include "connector/schema_editor.h"
#include "engines/postgres/apply/policy_guard.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// The references must outlive it.
std::unique_ptr<NativeSchemaEditor> open_schema_editor(Pipeline& pipeline, PolicyGuard& guard);

bool says_object_exists(const ServerError& error);

}  // namespace tandem::postgres
