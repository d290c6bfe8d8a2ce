// A change can reach a database twice, as A->C and as A->B->C. For each origin and table, the target stores
// how far it has applied, and skips repeats. All applies of a target share that record, so it is read under a
// lock and commits with the rows. Progress only grows, so the cached value can prove a repeat without the
// lock; only the locked record can prove that a change is new.

#include "apply/transaction/origin_tracker.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tandem {
namespace {

std::optional<Position> older(std::optional<Position> a, std::optional<Position> b) {
  return a && b ? std::min(a, b) : std::max(a, b);
}

}  // namespace

OriginTracker::OriginTracker(Target& target, OriginSettings settings)
    : target_(target), settings_(std::move(settings)) {
  if (!settings_.tracks_origins) return;
  for (const TargetRecord& record : target.records().read_records(origin_record_kind)) {
    known_[record.key] = OriginProgress::decode(record.value);
  }
}

bool OriginTracker::admit(const TransactionHeader& transaction) {
  current_ = transaction.provenance;
  current_tables_.clear();
  if (!current_.is_forwarded()) {
    current_.origin = settings_.capture_id;
    current_.first = current_.last = transaction.position;
    return true;
  }
  if (has_been_here(current_)) return false;
  current_.route.push_back(settings_.capture_id);
  return settings_.takes_copies || !current_.is_copy;
}

bool OriginTracker::has_been_here(const Provenance& provenance) const {
  const auto& reads_target = settings_.reads_target;
  return provenance.is_forwarded() && reads_target &&
         (reads_target(provenance.origin) || std::ranges::any_of(provenance.route, reads_target));
}

bool OriginTracker::can_join() const {
  if (locked_ && locked_origin_ != current_.origin) return false;
  if (!included_) return true;
  const bool follows = included_->last < current_.first && included_->held_back == current_.held_back;
  return !settings_.forwards_singly && included_->origin == current_.origin &&
         included_->route == current_.route && included_->tag == current_.tag &&
         included_->is_copy == current_.is_copy && (follows || current_.is_copy);
}

OriginProgress& OriginTracker::locked_progress() {
  if (!locked_) {
    locked_ = OriginProgress::decode(target_.peers().read_shared_record(origin_record_kind, current_.origin));
    locked_origin_ = current_.origin;
    known_[locked_origin_] = *locked_;
  }
  return *locked_;
}

bool OriginTracker::has_applied(const TableName& table, const std::function<void()>& begin) {
  if (!settings_.tracks_origins || current_.is_copy) return false;
  if (const auto known = current_tables_.find(table); known != current_tables_.end()) return known->second;

  if (current_.last <= known_[current_.origin].tables[table].through) return current_tables_[table] = true;

  begin();
  OriginProgress& progress = locked_progress();
  const auto had = progress.has_applied(table, current_);
  if (had == OriginProgress::Applied::part) {
    throw operator_error(
        fmt::format(
            "some of the transactions {} to {} of {} have come by another route, but they arrive here "
            "merged into one",
            current_.first.to_string(), current_.last.to_string(), current_.origin),
        "describe every route in one config, so that they are forwarded one by one, and copy the table "
        "again");
  }
  progress.note(table, current_, settings_.may_have_gaps);
  gaps_through_ = std::max({gaps_through_, progress.tables[table].gaps_through, progress.given_up});
  return current_tables_[table] = had == OriginProgress::Applied::all;
}

void OriginTracker::set_parked(bool parked) {
  if (!settings_.tracks_origins || current_.is_copy) return;
  if (parked) {
    locked_progress().parked.insert(current_.first);
  } else {
    locked_progress().parked.erase(current_.first);
  }
}

void OriginTracker::give_up() {
  if (!settings_.tracks_origins || current_.is_copy) return;
  set_parked(false);
  locked_progress().given_up = std::max(locked_progress().given_up, current_.last);
}

void OriginTracker::include() {
  if (!included_) {
    included_ = current_;
    return;
  }
  included_->last = current_.last;
  included_->gaps_through = std::max(included_->gaps_through, current_.gaps_through);
  if (included_->attributes != current_.attributes) included_->attributes.clear();
}

std::optional<Provenance> OriginTracker::provenance() const {
  if (!included_) return std::nullopt;
  Provenance provenance = *included_;
  provenance.gaps_through = std::max(provenance.gaps_through, gaps_through_);
  if (locked_ && !locked_->parked.empty()) {
    provenance.held_back = older(provenance.held_back, *locked_->parked.begin());
  }
  return provenance;
}

void OriginTracker::write() {
  if (locked_) target_.peers().write_shared_record(origin_record_kind, locked_origin_, locked_->encode());
  if (const auto included = provenance()) target_.captures().write_provenance(*included);
}

void OriginTracker::committed() {
  if (locked_) known_[locked_origin_] = std::move(*locked_);
  rolled_back();
}

void OriginTracker::rolled_back() {
  locked_.reset();
  included_.reset();
  gaps_through_ = {};
  current_tables_.clear();
}

}  // namespace tandem
