#pragma once

#include <unordered_map>

#include "base/tree.h"
#include "rules/change_follower.h"
#include "runtime/setup/subscribers.h"
#include "trail/trail_reader.h"

namespace tandem {

// Throws a usage error if `interest` does not fit the trail's messages and tables.
void require_fit_interest(const Setup& setup, const std::string& trail, const Interest& interest);

// Reads what a subscriber has not acknowledged, in order. For one thread.
class Subscription {
 public:
  // `setup` must outlive it.
  Subscription(const Setup& setup, const Subscriber& subscriber);

  // A message or a row change, with its `id`. Nothing at the trail's present end.
  std::optional<Tree> next();
  // Durably acknowledges everything up to `id`. Throws a usage error if the trail has no such change.
  void acknowledge(ChangeId id);
  // Durably acknowledges everything that next() has returned.
  void acknowledge_all();
  // Advances the cursor past changes that the subscriber does not take, so that the trail can be pruned.
  void release();

 private:
  std::optional<Tree> event_for(const Change& change);
  void store(ChangeId id);

  Subscribers subscribers_;
  Subscriber subscriber_;
  SubscriberConfig config_;
  Trail trail_;
  ChangeFollower follower_;
  TrailReader reader_;
  const TransactionHeader* transaction_ = nullptr;
  // The last change that was read, and the point up to which no event awaits acknowledgement.
  ChangeId read_;
  ChangeId settled_;
  bool has_unacknowledged_ = false;
};

}  // namespace tandem
