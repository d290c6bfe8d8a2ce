// A change can reach a database twice, as A->C and as A->B->C. So for each origin and table, the target
// stores the last position applied, and skips repeats. One position is not always enough: a route may have
// parked or missed a transaction that arrives later. Those that overtake it are therefore recorded singly.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/provenance.h"
#include "model/table_schema.h"

namespace tandem {

// The kind of the records that hold origin progress. All applies share them, and their key is the origin.
inline const std::string origin_record_kind = "marks";

// Which of one origin's transactions a database has applied, by whatever route.
struct OriginProgress {
  struct Table {
    // Every transaction up to this position is applied.
    Position through;
    // Later ranges (first -> last) that are applied too, and may have overtaken other transactions.
    std::map<Position, Position> ahead;
    // Changes up to here came by a copy, so this database cannot forward them.
    Position gaps_through;

    Table as_copied() const { return {through, ahead, ahead.empty() ? through : ahead.rbegin()->second}; }
  };
  enum class Applied { none, part, all };

  // Routes may carry different tables, and tables are copied at different positions.
  std::map<TableName, Table> tables;
  // Received, but waiting in one of this database's error queues.
  std::set<Position> parked;
  // The newest transaction that was skipped, or deleted from an error queue.
  Position given_up;

  Applied has_applied(const TableName& table, const Provenance& transaction) const;
  // Records the transaction as applied. `may_have_gaps` is for a route whose gaps another route fills.
  void note(const TableName& table, const Provenance& transaction, bool may_have_gaps);

  std::string encode() const;
  // Empty text means that nothing is applied.
  static OriginProgress decode(std::string_view stored);
};

}  // namespace tandem
