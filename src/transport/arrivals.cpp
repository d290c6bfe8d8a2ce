#include "transport/arrivals.h"

#include <fmt/format.h>
#include <utility>

namespace tandem {

Arrivals::Arrivals(const ReceiveSettings& settings, const TrailSource& source, const Checkpoint& start,
                   std::string peer)
    : settings_(settings),
      peer_(std::move(peer)),
      quota_(settings.trail, settings.trail_limit_bytes, settings.consumers, settings.clock) {
  const Trail& trail = settings.trail;
  if (trail.exists() && trail.oldest_segment().trail_id != source.trail_id) {
    throw Refusal(
        fmt::format("the receive {} holds another trail than the one that is sent to it", settings.name),
        fmt::format("give each trail a receive of its own. If the capture was set up anew, run `tandem "
                    "teardown {}` and "
                    "`tandem recopy APPLY --all` on the receiving host",
                    settings.name));
  }
  settings.store_source(source);
  if (!trail.exists()) trail.create(source.origin, start, source.trail_id);
  writer_.emplace(trail, quota_.segment_bytes());
  quota_.measure(*writer_);
  last_ = durable_ = writer_->persist();
  settings.board.update([&](StageProgress& progress) {
    progress.connected = true;
    progress.position = durable_;
    progress.cut_off_because.clear();
  });
}

void Arrivals::require(bool holds) const {
  if (!holds) fail_protocol(peer_, "transactions that are not whole, or not in order");
}

void Arrivals::begin(const TransactionHeader& header) {
  require(!std::exchange(in_transaction_, true));
  is_repeat_ = header.position <= position();
  if (is_repeat_) return;
  require(header.position > last_);
  last_ = header.position;
  ++traffic_.transactions;
  writer_->begin(header);
}

void Arrivals::add(const Change& change) {
  require(in_transaction_);
  if (is_repeat_) return;
  ++traffic_.changes;
  writer_->add(change);
}

void Arrivals::commit() {
  require(std::exchange(in_transaction_, false));
  if (!is_repeat_) writer_->commit();
}

void Arrivals::set_manifest(const Manifest& manifest) {
  if (settings_.trail.read_manifest() == manifest) return;
  settings_.trail.write_manifest(manifest);
  settings_.wakeups.notify();
}

void Arrivals::end_group(const GroupEnd& end) {
  stream_.end_group();
  require(!in_transaction_);
  if (last_ == position() && end.reached.position < last_) return;
  require(end.reached.position >= last_);
  const bool has_grown = end.reached.position > position();
  last_ = end.reached.position;
  writer_->sync(end.reached);
  if (has_grown) settings_.wakeups.notify();
  if (!has_grown || persist_interval_.due()) durable_ = writer_->persist();
  if (prune_interval_.due()) quota_.prune(*writer_);
  settings_.board.update([&](StageProgress& progress) {
    progress.position = last_;
    if (end.complete_at_us != 0) progress.complete_at_us = end.complete_at_us;
    progress.traffic += std::exchange(traffic_, {});
  });
}

void Arrivals::persist() {
  if (!in_transaction_ && last_ == position()) durable_ = writer_->persist();
}

void Arrivals::wait_for_room(const std::stop_token& stop, const std::function<void()>& meanwhile) {
  if (!quota_.is_reached(*writer_)) return;
  durable_ = writer_->persist();
  quota_.wait_for_room(*writer_, settings_.board, stop, [&](Duration /*waited*/) { meanwhile(); });
}

}  // namespace tandem
