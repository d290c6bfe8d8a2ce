// The smallest whole engine, for the unit tests and the simulation, and the one to read before adding
// another. source.cpp and target.cpp are enough to replicate rows; schema_editor.cpp follows schema changes,
// and viewer.cpp serves compare. Each database must outlive its connections.
#pragma once

#include "connector/target.h"
#include "connector/viewer.h"
#include "memory/databases.h"

namespace tandem::memory {

std::unique_ptr<Source> connect_as_source(SourceDatabase& database, const CaptureSetup& setup,
                                          const std::stop_token& stop);
std::unique_ptr<Target> connect_as_target(TargetDatabase& database, const std::string& apply_id,
                                          const std::stop_token& stop);
// `tables` gives those of the target's transaction.
std::unique_ptr<NativeSchemaEditor> make_schema_editor(std::function<Tables&()> tables);

struct Showing {
  Tables tables;
  // Of the source's log, or of the target's apply.
  std::optional<Position> position;
};
std::unique_ptr<Viewer> connect_as_viewer(Server& server, std::function<Showing()> show);

std::vector<SourceTable> list_tables_in(const Tables& tables);

// Registers the engine "memory", whose URLs lead to these two from now on.
void serve_urls_from(SourceDatabase& source, TargetDatabase& target);

}  // namespace tandem::memory
