#pragma once

#include <memory>

#include "connector/schema_editor.h"
#include "engines/mysql/apply/session.h"

namespace tandem::mysql {

// `session` must outlive the editor.
std::unique_ptr<NativeSchemaEditor> open_schema_editor(Session& session);

}  // namespace tandem::mysql
