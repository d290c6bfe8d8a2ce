#include "runtime/compare/schema_window.h"

#include <algorithm>

#include "copy/copy_records.h"
#include "model/schema_change.h"
#include "schema/deferred_ddl.h"

namespace tandem {
namespace {

void add_names(const Alteration& alteration, MovingObjects& moving) {
  for (const Definition* object : {&alteration.earliest(), &alteration.latest()}) {
    moving.names.insert({object->name.name, object->table.name});
    // Add a renamed part's names too: views and foreign keys name columns, and a query may name a constraint.
    if (alteration.earliest().part != alteration.latest().part) moving.names.insert(object->part);
  }
  moving.names.erase("");
}

}  // namespace

void SchemaWindow::add_unfinished_work(MovingObjects& moving) {
  Target& target = target_of(apply_);
  CopyRecords records(target, folder_.id());
  for (const Alteration& alteration : DeferredDdl(target, folder_.id(), false).all())
    add_names(alteration, moving);
  const StoredCopies copies = records.read_copies();
  if (!target.progress().read_position() || copies.trail_id != trail_.oldest_segment().trail_id ||
      !records.read_steps().empty()) {
    moving.everything_because = "the target's copy is not finished";
    moving.is_lasting = !is_working(apply_.name);
  }
  const TableFilter filter = filter_for(apply_.tables);
  for (const CapturedTable& table : trail_.read_manifest().value_or(Manifest()).tables) {
    const auto copy = copies.direct.find(table.schema.name);
    const bool is_in_place =
        copy != copies.direct.end() && copy->second.is_live() && !copies.staged.contains(table.schema.name);
    if (!is_in_place && filter.selects(table.aliases)) {
      moving.names.insert({table.schema.name.name, table.stored_schema().name.name});
    }
  }
}

void SchemaWindow::add_changes(const ApplyConfig& apply, TrailReader& reader, bool asks_counters,
                               MovingObjects& moving) {
  Source& source = source_of(apply.trail);
  source.snapshots().note_schema();
  if (asks_counters)
    source.sequences().note_sequences(
        sequences_of(setup_.config().capture(apply.trail)).select(source.sequences().list_sequences()));
  const Position source_position = source.snapshots().current_position();
  if (demand_ && apply.trail == apply_.trail) demand_(source_position);
  const std::optional<Position> end = end_of_changes(apply.trail, source_position);
  if (!end) {
    moving.everything_because = unread_changes(apply.trail);
    moving.is_lasting = true;
    return;
  }
  reader.refresh();
  // The last transaction may end beyond `end`, since SQLite's capture can merge changes with later ones.
  while (const TransactionHeader* transaction =
             reader.position() < *end ? reader.next_transaction() : nullptr) {
    if (!transaction->has_ddl && !asks_counters) continue;
    if (transaction->has_ddl && &apply == &apply_) last_change_ = transaction->position;
    while (const Change* change = reader.next_change()) {
      if (change->operation == Operation::sequence) {
        const Definition sequence = SequenceUpdate::of(*change).sequence;
        moving.counters.insert(sequence.table.name.empty() ? sequence.name.name : sequence.table.name);
      }
      if (change->operation != Operation::ddl) continue;
      for (const Alteration& alteration : SchemaChange::of(*change).alterations)
        add_names(alteration, moving);
    }
  }
}

MovingObjects SchemaWindow::around(const std::function<bool()>& read_schemas) {
  std::vector<const ApplyConfig*> applies = others_;
  applies.push_back(&apply_);
  MovingObjects moving;
  try {
    std::map<const ApplyConfig*, TrailReader> readers;
    for (const ApplyConfig* apply : applies)
      readers.try_emplace(apply, setup_.trail(apply->trail), applied_by(apply->name));
    add_unfinished_work(moving);
    const bool asks_counters = read_schemas();
    for (auto& [apply, reader] : readers) add_changes(*apply, reader, asks_counters, moving);
  } catch (const TrailPruned&) {
    throw transient_error("the trail has moved on while the schemas were read", "try again");
  } catch (const Error&) {
    disconnect();
    throw;
  }
  moving.is_lasting = moving.is_lasting || !is_working(apply_.name);
  return moving;
}

void SchemaWindow::let_apply_catch_up() {
  wait_for(apply_.name, last_change_, [&] { return applied_by(apply_.name); });
}

}  // namespace tandem
