#include "capture/eager_feed.h"

#include <utility>

namespace tandem {

void EagerFeed::tend(LogReader& reader, Refiner& refiner, Position trail_end) {
  trail_end_ = trail_end;
  if (!offered_) {
    const std::optional<uint64_t> source_id = reader.follow_long_transaction();
    if (!source_id || !link_.may_offer(*source_id)) return;
    offered_ = std::make_shared<UncommittedTransaction>(*source_id, files_.open_scratch(scratch_directory_));
    was_wanted_ = false;
    refiner.forget_unused_schemas();
    link_.offer(offered_);
  }
  refiner.deliver_to(*this);
  const bool is_in_vain = was_wanted_ && is_full();
  if (is_in_vain || !reader.read_uncommitted(refiner)) close();
}

void EagerFeed::commit() {
  offered_->end_part(trail_end_);
  was_wanted_ = true;
  link_.wakeups.notify();
}

void EagerFeed::close() {
  if (!offered_) return;
  std::exchange(offered_, nullptr)->close(trail_end_);
  link_.offer(nullptr);
}

}  // namespace tandem
