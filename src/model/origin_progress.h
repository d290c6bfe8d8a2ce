#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/provenance.h"
#include "model/table_schema.h"

namespace tandem {

// The kind of the records that hold marks. They belong to no apply, and their key is the origin.
inline const std::string origin_record_kind = "marks";

// Which of one origin's transactions a database has had, by whatever route.
struct OriginProgress {
  struct Table {
    // It has had everything up to here.
    Position through;
    // And these, from first to last, which may have overtaken others.
    std::map<Position, Position> ahead;
    // What it got by a copy.
    Position gaps_through;

    Table as_copied() const { return {through, ahead, ahead.empty() ? through : ahead.rbegin()->second}; }
  };
  enum class Applied { none, part, all };

  // Routes may carry different tables, and tables are copied at different positions.
  std::map<TableName, Table> tables;
  // Had, but waiting in one of this database's error queues.
  std::set<Position> parked;
  // The newest that was skipped, or deleted from a queue.
  Position given_up;

  Applied has_applied(const TableName& table, const Provenance& transaction) const;
  // `may_have_gaps` is for a route whose gaps another one fills.
  void note(const TableName& table, const Provenance& transaction, bool may_have_gaps);

  std::string encode() const;
  // Empty text is no marks.
  static OriginProgress decode(std::string_view stored);
};

}  // namespace tandem
