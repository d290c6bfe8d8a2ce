#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apply/row/conflict.h"
#include "apply/transaction/change_stream.h"
#include "connector/target.h"
#include "trail/record.h"

namespace tandem {

struct ParkedTransaction {
  // From 1, in the order of the trail. Never used twice by one apply.
  uint64_t id = 0;
  TransactionHeader header;
  // Why it could not be applied at the last try: a conflict of its own, or one that it must come after.
  std::optional<ConflictReport> conflict;
  uint64_t behind = 0;
  // It has stopped the apply instead, and its changes are in the trail.
  bool has_stopped_apply = false;
  std::vector<std::string> tables;
  uint64_t changes = 0;
  uint64_t bytes = 0;
  uint64_t chunks = 0;
  // Its changes have values that the rules keep from the target.
  bool is_encrypted = false;

  std::string describe_reason() const;
};

// An apply's parked transactions. They are kept on its target, in the trail's encoding, so that parking
// commits with the apply's position. Writing is for inside a transaction.
class ErrorQueue {
 public:
  // Gives the key for encrypted changes. It may make one if it is for writing.
  using Key = std::function<std::string(bool is_for_writing)>;

  // `target` must outlive it. Only add() and open() need `key`.
  ErrorQueue(Target& target, std::string apply_id, Key key = {})
      : target_(target), apply_id_(std::move(apply_id)), key_(std::move(key)) {}

  // Oldest first.
  std::vector<ParkedTransaction> list();
  // Stores what `produce` hands over, and completes `parked`. Returns false, and the transaction must be
  // rolled back, if that takes more than `most_bytes`.
  using Take = std::function<void(const Change&)>;
  bool add(ParkedTransaction& parked, uint64_t most_bytes, const std::function<void(const Take&)>& produce);
  void update(const ParkedTransaction& parked);
  void remove(uint64_t id);
  void clear();
  // Valid while the queue and `parked` live.
  std::unique_ptr<ChangeStream> open(const ParkedTransaction& parked);

 private:
  class Reader;

  Target& target_;
  std::string apply_id_;
  Key key_;
  std::map<std::string, SharedSchema> schemas_by_encoding_;
};

}  // namespace tandem
