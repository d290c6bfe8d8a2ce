#pragma once

#include <functional>
#include <memory>

#include "connector/schema_editor.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// `database` must outlive it. `on_change` is called after each step that it has run.
std::unique_ptr<NativeSchemaEditor> open_schema_editor(Database& database, std::function<void()> on_change);

}  // namespace tandem::sqlite
