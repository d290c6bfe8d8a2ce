#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apply/transaction/origin_tracker.h"
#include "apply/transaction/router.h"
#include "apply/transaction/sequence_keeper.h"
#include "base/units.h"
#include "model/schema_map.h"

namespace tandem {

// Whoever makes the target's schema changes.
class DdlFollower {
 public:
  virtual ~DdlFollower() = default;
  // Of every schema change, before anything is done about it.
  virtual void learn(const SchemaChange& change) = 0;
  // With those of one transaction that are new to the target, before it begins. Returns whether they are to
  // be made.
  virtual bool prepare(const std::vector<SchemaChange>& changes, const std::set<TableName>& touched,
                       Position position) = 0;
  // Inside it.
  virtual void follow(const SchemaChange& change, const TransactionHeader& transaction, DdlTurn turn) = 0;
  // As the target's records have them now.
  virtual std::vector<Destination> destinations() = 0;
};

struct HandlerSource {
  HandlerRule rule;
  // Of a handler in Lua.
  std::string script;
};

struct ResolverSettings {
  // The names of the apply's two databases.
  std::string source_site;
  std::string target_site;
  Duration tombstone_retention = Duration::max();
  bool is_in_loop = false;
};

struct WriteSettings {
  std::vector<Destination> destinations;
  std::shared_ptr<const RuleSet> rules = std::make_shared<RuleSet>();
  // These four are unset for an applier that writes only rows.
  std::optional<std::vector<HandlerSource>> handlers;
  Remap remap = nullptr;
  DdlFollower* ddl = nullptr;
  std::optional<SequenceSettings> sequences;
  // Set if another apply brings the same trail to the target, and has schema changes and handlers of its own.
  std::string own_notes_suffix;
  OriginSettings origins;
  ResolverSettings resolver;
  // Somebody else writes the target too. Tandem then gives way to their locks.
  bool shares_target = false;
  // Tandem checks the constraints that the target does not, for the transactions after this position. Until
  // then the tables stand at different moments.
  std::optional<Position> checks_constraints_after;
  // A batch is sent in parts of this size, and the target works on one while the next is folded.
  uint64_t part_bytes = 12 * mebibyte;
};

}  // namespace tandem
