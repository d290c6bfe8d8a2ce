#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "connector/target.h"
#include "model/change.h"
#include "model/origin_progress.h"

namespace tandem {

struct OriginSettings {
  // Of the capture that the apply follows.
  std::string capture_id;
  // Whether a capture reads the target. Unset if even what has been there is wanted.
  std::function<bool(const std::string& capture_id)> reads_target;
  bool takes_copies = true;
  // The target has several routes to it, or a site with several may be copied from it.
  bool tracks_origins = false;
  // Further on, a transaction may arrive twice, and so must be told apart from its neighbours.
  bool forwards_singly = false;
  // Another apply copied the tables, and only its route is sure to go on from just there.
  bool may_have_gaps = false;
};

// Keeps changes from coming back or arriving twice, and tells the target's captures where they come from.
class OriginTracker {
 public:
  // `target` must outlive it.
  OriginTracker(Target& target, OriginSettings settings);

  // Makes `transaction` the current one. Returns false if the target must not have it.
  bool admit(const TransactionHeader& transaction);
  // Whether what comes from there has been on the target before.
  bool has_been_here(const Provenance& provenance) const;
  const Provenance& current() const { return current_; }
  // Whether it can share the open target transaction with those before it.
  bool can_join() const;
  // Whether its changes to `table` have come by another route. If not, they count as had from the commit
  // on. `begin` starts the target transaction.
  bool has_applied(const TableName& table, const std::function<void()>& begin);
  // Inside the target transaction.
  void set_parked(bool parked);
  void give_up();
  // After its last change, if any was written or parked.
  void include();

  // Just before the commit.
  void write();
  void committed();
  void rolled_back();

 private:
  OriginProgress& locked_progress();

  Target& target_;
  OriginSettings settings_;
  Provenance current_;
  std::map<TableName, bool> current_tables_;
  // What the open target transaction holds, all of one origin.
  std::optional<Provenance> included_;
  Position gaps_through_;
  std::optional<OriginProgress> locked_;
  std::string locked_origin_;
  // As last committed. Other applies may have added to them since.
  std::map<std::string, OriginProgress> known_;
};

}  // namespace tandem
