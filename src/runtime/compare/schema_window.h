#pragma once

#include <set>
#include <string>

#include "runtime/status/stage_probe.h"
#include "trail/trail_reader.h"

namespace tandem {

// The objects for which a schema change may have been in flight.
struct MovingObjects {
  // Names of schemas, tables and standalone objects, before and after each change.
  std::set<std::string> names;
  // The sequences with an update in flight, by their table's name or else their own.
  std::set<std::string> counters;
  // If not empty, every object counts as in flight, for this reason.
  std::string everything_because;
  // Waiting and looking again would not help, as when the apply is stopped.
  bool is_lasting = false;
};

// A catalog cannot be read as of a position, so both schemas are read as they stand. This class finds the
// objects that changed between the target's position before the reading and the source's position after it.
// Differences in those prove nothing. As in Fence, the trail supplies only names.
class SchemaWindow : private StageProbe {
 public:
  // The references must outlive it. `demand` asks a capture that would stop earlier to read up to a position.
  SchemaWindow(const Setup& setup, const ApplyConfig& apply, std::function<void(Position)> demand,
               Clock& clock, std::stop_token stop)
      : StageProbe(setup, apply, clock, std::move(stop)), demand_(std::move(demand)) {}

  // `read_schemas` returns whether a counter is behind its rows.
  MovingObjects around(const std::function<bool()>& read_schemas);
  // Waits until the apply, if it is working, has applied the schema changes that around() last saw.
  void let_apply_catch_up();

 private:
  void add_unfinished_work(MovingObjects& moving);
  void add_changes(const ApplyConfig& apply, TrailReader& reader, bool asks_counters, MovingObjects& moving);

  std::function<void(Position)> demand_;
  Position last_change_;
};

}  // namespace tandem
