#pragma once

#include <set>
#include <string>

#include "runtime/status/stage_probe.h"
#include "trail/trail_reader.h"

namespace tandem {

// The objects for which a schema change may have been on its way.
struct MovingObjects {
  // Of schemas, tables and what belongs to no table, before and after each change.
  std::set<std::string> names;
  // Of the sequences, and their tables, whose newer value is on its way.
  std::set<std::string> counters;
  // If set, that goes for all.
  std::string everything_because;
  // Another look would be no better.
  bool is_lasting = false;
};

// Catalogs cannot be read as of a position, so two schemas are read as they stand. This tells what changed
// between the position that the target had before and the one that the source had afterwards. As with rows,
// the trail is asked only for names.
class SchemaWindow : private StageProbe {
 public:
  // The references must outlive it. `demand` asks a capture that would stop earlier to read up to a position.
  SchemaWindow(const Setup& setup, const ApplyConfig& apply, std::function<void(Position)> demand,
               Clock& clock, std::stop_token stop)
      : StageProbe(setup, apply, clock, std::move(stop)), demand_(std::move(demand)) {}

  // `read_schemas` returns whether a counter is behind its rows.
  MovingObjects around(const std::function<bool()>& read_schemas);
  // Waits for the changes that the last window saw, if the apply is at work.
  void let_apply_catch_up();

 private:
  void add_unfinished_work(MovingObjects& moving);
  void add_changes(const ApplyConfig& apply, TrailReader& reader, bool asks_counters, MovingObjects& moving);

  std::function<void(Position)> demand_;
  Position last_change_;
};

}  // namespace tandem
