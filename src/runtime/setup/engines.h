#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "cross_engine/crossing.h"
#include "connector/large_objects.h"
#include "connector/schema_reader.h"
#include "connector/source.h"
#include "connector/target.h"
#include "connector/viewer.h"
#include "connector/write_watch.h"
#include "model/settings/database_url.h"
#include "model/schema_map.h"
#include "rules/expression/sql_type.h"

namespace tandem {

// The way into one kind of database.
struct Engine {
  std::unique_ptr<Source> (*open_source)(const DatabaseUrl&, const CaptureSetup&, const std::stop_token&);
  std::unique_ptr<Target> (*open_target)(const DatabaseUrl&, const std::string& apply_id,
                                         const std::stop_token&);
  std::unique_ptr<Viewer> (*open_viewer)(const DatabaseUrl&, const std::stop_token&);
  std::string (*describe_log_holder)(const CaptureSetup&);
  Remap remap;
  Typing typing;
  const Portability& portability;
  std::unique_ptr<SchemaReader> (*open_schema_reader)(const DatabaseUrl&, const std::stop_token&) = nullptr;
  std::unique_ptr<WriteWatch> (*open_write_watch)(const DatabaseUrl&, const std::string& apply_id,
                                                  const std::stop_token&) = nullptr;
  // Null for an engine that has none.
  LargeObjectsWritten (*match_large_objects)(const DatabaseUrl& source, const DatabaseUrl& target,
                                             const LargeObjectJudge&, const std::stop_token&) = nullptr;
  // Null for an engine in which a capture needs no administrator.
  std::string (*admin_sql)(const DatabaseUrl&, bool removes) = nullptr;
};

const Engine& engine_for(const DatabaseUrl& url);
// Nothing within one engine.
std::optional<Crossing> crossing_for(const DatabaseUrl& source, const DatabaseUrl& target);
// As the target for that source.
std::unique_ptr<Target> open_target(const DatabaseUrl& source, const DatabaseUrl& target,
                                    const std::string& apply_id, const std::stop_token& stop);

}  // namespace tandem
