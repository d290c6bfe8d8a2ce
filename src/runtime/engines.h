#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "connector/source.h"
#include "connector/target.h"
#include "connector/viewer.h"
#include "model/database_url.h"
#include "model/schema_map.h"
#include "rules/sql_type.h"

namespace tandem {

// The way into one kind of database.
struct Engine {
  std::unique_ptr<Source> (*open_source)(const DatabaseUrl&, const CaptureSetup&, const std::stop_token&);
  std::unique_ptr<Target> (*open_target)(const DatabaseUrl&, const std::string& apply_id,
                                         const std::stop_token&);
  std::unique_ptr<Viewer> (*open_viewer)(const DatabaseUrl&, const std::stop_token&);
  std::string (*describe_log_holder)(const std::string& capture_id);
  Remap remap;
  Typing typing;
};

// Throws a usage error for an engine that this version lacks.
const Engine& engine_for(const DatabaseUrl& url);

}  // namespace tandem
