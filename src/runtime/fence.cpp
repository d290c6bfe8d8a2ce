#include "runtime/fence.h"

#include <algorithm>

#include <utility>
#include "apply/error_queue.h"
#include "base/log.h"
#include "config/topology.h"
#include "copy/copy_records.h"

namespace tandem {
namespace {

constexpr Duration longest_standstill = 10s;
constexpr size_t most_unsettled = 2'000'000;

void add_rows(const TablePair& table, const Change& change, std::unordered_set<uint64_t>& ids,
              Unsettled& unsettled) {
  if (change.table().name != table.schema().name) return;
  const auto touched = table.ids_in(change);
  if (!touched || ids.size() > most_unsettled) {
    unsettled.everything_because = "the whole table, or too much of it, has changes on their way";
  } else {
    ids.insert(touched->begin(), touched->end());
  }
}

void give_up(Unsettled& unsettled, std::string why) {
  unsettled.everything_because = std::move(why);
  unsettled.is_lasting = true;
}

std::string unread_changes(const std::string& capture) {
  return fmt::format("capture {} has not read the latest changes; compare while it runs", capture);
}

}  // namespace

Fence::Fence(const Setup& setup, const ApplyConfig& apply, BySide<Viewer*> viewers, Clock& clock,
             std::stop_token stop)
    : setup_(setup),
      apply_(apply),
      viewers_(viewers),
      clock_(clock),
      stop_(std::move(stop)),
      folder_(setup.stage(apply.name)),
      trail_(setup.trail(apply.trail)) {
  const Topology topology(setup.config());
  const bool has_other_writers =
      topology.is_in_loop(apply) || topology.feeders_of(apply.database.name).size() > 1;
  for (const ApplyConfig& other : setup.config().applies) {
    const bool leads_here = topology.joins(other.database.name, apply.database.name);
    if (has_other_writers && &other != &apply && leads_here && setup.trail(other.trail).exists()) {
      others_.push_back(&other);
    }
  }
}

bool Fence::is_working(const std::string& stage) const {
  const StageFolder folder = setup_.stage(stage);
  const StageState state = folder.read_status().value_or(StageStatus()).state;
  return folder.is_running() && (state == StageState::running || state == StageState::copying);
}

// The target records a position only together with rows, so this may be later. It is never too late.
Position Fence::applied_by(const std::string& apply) const {
  const Trail trail = setup_.trail(setup_.config().apply(apply).trail);
  const auto position = setup_.stage(apply).read_status().value_or(StageStatus()).progress.position;
  return std::clamp(position.value_or(Position()), trail.oldest_segment().start.position,
                    trail.head().position);
}

Source& Fence::source_of(const std::string& capture) {
  std::unique_ptr<Source>& source = sources_[capture];
  if (!source) source = setup_.open_source(setup_.config().capture(capture), capture, stop_);
  return *source;
}

// Returns false if the stage stops getting closer.
bool Fence::wait_for(const std::string& stage, Position goal,
                     const std::function<Position()>& progress) const {
  Interval look_at_stage(clock_, 100ms);
  Position last = progress();
  for (Duration moved_at = clock_.elapsed(); last < goal;) {
    clock_.sleep(1ms, stop_);
    if (const Position now = progress(); std::exchange(last, now) != now) moved_at = clock_.elapsed();
    if (clock_.elapsed() - moved_at > longest_standstill || (look_at_stage.due() && !is_working(stage))) {
      return false;
    }
  }
  return true;
}

// A position by which the capture's trail holds every change up to `mark`, if it does or soon will.
std::optional<Position> Fence::end_of_changes(const std::string& capture, Position mark) {
  const Trail trail = setup_.trail(capture);
  if (is_working(capture) && wait_for(capture, mark, [&] { return trail.head().position; })) return mark;
  const Checkpoint reached = trail.last_checkpoint();
  if (reached.position >= mark) return mark;
  if (is_working(capture) || source_of(capture).has_changes(reached, mark)) return std::nullopt;
  return reached.position;
}

void Fence::raise() {
  while (!(lock_ = folder_.fence().try_to_raise())) clock_.sleep(5ms, stop_);
}

void Fence::let_apply_reach_sight(Position from, Position end) {
  TrailReader reader(trail_, from);
  Position limit = from;
  const TransactionHeader* next = reader.next_transaction(end);
  for (; next != nullptr && sight_.sees(*next); next = reader.next_transaction(end)) limit = next->position;
  folder_.fence().set_limit(limit);
  wait_for(apply_.name, limit, [&] { return folder_.fence().reached().value_or(Position()); });
}

void Fence::open(bool holds_target) {
  Source& source = source_of(apply_.trail);
  readers_.clear();
  for (const ApplyConfig* other : others_) {
    readers_.try_emplace(other->name, setup_.trail(other->trail), applied_by(other->name));
  }
  released_ = trail_.cursors()[apply_.name];
  const Position applied_before = applied_by(apply_.name);
  readers_.try_emplace(apply_.name, trail_, applied_before);

  raise();
  const Duration start = clock_.elapsed();
  // All that is in the trail now was committed before the view begins.
  const Position head = trail_.head().position;
  folder_.fence().set_limit(head);
  sight_ = viewers_.source->begin_for_capture(setup_.stage(apply_.trail).id(), is_working(apply_.trail));
  end_ = end_of_changes(apply_.trail, sight_.position ? *sight_.position : source.mark());
  if (end_ && is_working(apply_.name)) let_apply_reach_sight(head, std::max(head, *end_));
  viewers_.target->begin();
  if (!holds_target) lock_.reset();
  log::debug("the fence stood for {} ms", (clock_.elapsed() - start) / 1ms);

  recorded_ = viewers_.target->position_of_apply(folder_.id());
  applied_ = std::max(applied_before, recorded_.value_or(Position()));
}

void Fence::close() {
  for (const Side side : both_sides) viewers_[side]->end();
  lock_.reset();
}

void Fence::add_own_changes(const TablePair& table, Unsettled& unsettled) {
  if (!end_) return give_up(unsettled, unread_changes(apply_.trail));
  TrailReader& reader = readers_.at(apply_.name);
  // A commit that waits for a synchronous standby is in the log before anybody sees it.
  if (const auto segment =
          sight_.may_miss_committed ? trail_.open_segment(reader.segment_number()) : nullptr) {
    reader.seek(segment->header().start.position);
  }
  reader.refresh();
  const Position end = std::max(*end_, applied_);
  // SQLite may have merged the last changes that the view sees with later ones.
  for (const TransactionHeader* transaction = reader.next_transaction(); transaction != nullptr;
       transaction = reader.next_transaction()) {
    const bool is_partly_seen = transaction->merged_after && transaction->merged_after < sight_.position &&
                                !sight_.sees(*transaction);
    if (transaction->position > end && !is_partly_seen) break;
    if (sight_.sees(*transaction) == (transaction->position <= applied_) && !is_partly_seen) continue;
    while (const Change* change = reader.next_change()) add_rows(table, *change, unsettled.moving, unsettled);
  }
  if (!is_working(apply_.name)) unsettled.is_lasting = true;
}

// Their trails are not aligned with the views, so whatever they had not applied beforehand counts.
void Fence::add_other_writers(const TablePair& table, Unsettled& unsettled) {
  for (const ApplyConfig* other : others_) {
    const auto end = end_of_changes(other->trail, source_of(other->trail).mark());
    if (!end) return give_up(unsettled, unread_changes(other->trail));
    TrailReader& reader = readers_.at(other->name);
    reader.refresh();
    while (reader.position() < *end && reader.next_transaction() != nullptr) {
      while (const Change* change = reader.next_change()) {
        add_rows(table, *change, unsettled.moving, unsettled);
      }
    }
  }
}

void Fence::add_parked(const TablePair& table, Unsettled& unsettled) {
  std::vector<const ApplyConfig*> applies = others_;
  applies.push_back(&apply_);
  for (const ApplyConfig* apply : applies) {
    std::unique_ptr<Target>& target = targets_[apply->name];
    if (!target) target = setup_.open_target(*apply, stop_);
    ErrorQueue queue(*target, setup_.stage(apply->name).id());
    for (const ParkedTransaction& parked : queue.list()) {
      if (std::ranges::count(parked.tables, table.schema().name.to_string()) == 0) continue;
      queue.open(parked)->for_each(
          [&](const Change& change) { add_rows(table, change, unsettled.parked, unsettled); });
    }
  }
}

void Fence::require_copy(const TablePair& table, Unsettled& unsettled) {
  const TableName& name = table.schema().name;
  const StoredCopies copies = CopyRecords(*targets_.at(apply_.name), folder_.id()).read_copies();
  const auto copy = copies.direct.find(name);
  const bool is_in_place = recorded_ && copy != copies.direct.end() && copy->second.is_live() &&
                           !copies.staged.contains(name) && copy->second.newest_position() <= applied_ &&
                           copies.trail_id == trail_.oldest_segment().trail_id;
  if (!is_in_place) return give_up(unsettled, "its copy is not finished");

  const Manifest manifest = trail_.read_manifest().value_or(Manifest());
  const CapturedTable* captured = manifest.find(name);
  const auto is_captured = [&](const Column& column) {
    return std::ranges::count(captured->schema.columns, column) > 0;
  };
  // An SQLite table has an id only in a capture's eyes.
  const bool is_as_copied = captured != nullptr && captured->revision == copy->second.revision &&
                            (table.schema().id == 0 || table.schema().id == captured->schema.id) &&
                            std::ranges::all_of(table.schema().columns, is_captured);
  if (!is_as_copied) give_up(unsettled, "its definition has changed since it was copied");
  if (recorded_ && *recorded_ < released_) {
    give_up(unsettled, "the target has gone back since the apply last wrote it; run the apply first");
  }
}

Unsettled Fence::unsettled_in(const TablePair& table) {
  Unsettled unsettled;
  add_own_changes(table, unsettled);
  add_other_writers(table, unsettled);
  add_parked(table, unsettled);
  require_copy(table, unsettled);
  return unsettled;
}

void Fence::begin_writing(Target& target) const {
  target.begin({.epoch = target.current_epoch(), .lock_patience = 500ms});
  if (target.read_position() != recorded_) throw transient_error("the apply went on meanwhile", "try again");
}

}  // namespace tandem
