// The connector's interfaces over the databases in memory. Each database must outlive its connections.
#pragma once

#include "connector/target.h"
#include "connector/viewer.h"
#include "databases.h"

namespace tandem::simulation {

std::unique_ptr<Source> connect_as_source(SourceDatabase& database, const CaptureSetup& setup,
                                          const std::stop_token& stop);
std::unique_ptr<Target> connect_as_target(TargetDatabase& database, const std::string& apply_id,
                                          const std::stop_token& stop);

struct Showing {
  Tables tables;
  // Of the source's log, or of the target's apply.
  std::optional<Position> position;
};
std::unique_ptr<Viewer> connect_as_viewer(Server& server, std::function<Showing()> show);

// Registers the engine "memory", whose URLs lead to these two from now on.
void serve_urls_from(SourceDatabase& source, TargetDatabase& target);

}  // namespace tandem::simulation
