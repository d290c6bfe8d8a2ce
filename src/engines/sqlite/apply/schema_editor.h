#pragma once

#include <functional>
#include <memory>

#include "connector/schema_editor.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// `database` must outlive the editor. `on_change` is called after each step that run() has tried.
std::unique_ptr<NativeSchemaEditor> open_schema_editor(Database& database, std::function<void()> on_change);

}  // namespace tandem::sqlite
