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
  // Why the last try failed: its own conflict, or else `behind`, the id of a parked transaction to wait for.
  std::optional<ConflictReport> conflict;
  uint64_t behind = 0;
  // It stopped the apply and was not parked, so its changes are only in the trail.
  bool has_stopped_apply = false;
  std::vector<std::string> tables;
  uint64_t changes = 0;
  uint64_t bytes = 0;
  uint64_t chunks = 0;
  // Set if its changes may have values that the rules hide from the target.
  bool is_encrypted = false;

  std::string describe_reason() const;
};

// An apply's parked transactions. They are kept on its target, in the trail's encoding, so that parking
// commits with the apply's position. Methods that write need an open target transaction.
class ErrorQueue {
 public:
  // Returns the key for encrypted changes. With `is_for_writing`, it may create the key.
  using Key = std::function<std::string(bool is_for_writing)>;

  // `target` must outlive it. Only add() and open() need `key`.
  ErrorQueue(Target& target, std::string apply_id, Key key = {})
      : target_(target), apply_id_(std::move(apply_id)), key_(std::move(key)) {}

  // Oldest first.
  std::vector<ParkedTransaction> list();
  // add() stores the changes that `produce` passes to its argument, and fills in the id and counts of
  // `parked`. If they exceed `most_bytes` it returns false, and the caller must roll back.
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
