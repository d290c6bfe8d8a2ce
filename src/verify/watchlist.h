#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "verify/table_choice.h"

namespace tandem {

struct WatchedTable {
  TablePair pair;
  // Both sides find a row by its key without reading the table.
  bool can_look_up = false;
  std::string modified;
};

using Watched = std::shared_ptr<const WatchedTable>;

// Throws unless the table can be read on both sides.
WatchedTable examine_table(const TableChoice& choice, const TableName& table, BySide<Viewer*> viewers);

// The tables that a validation checks, kept current through schema changes. An error in one table does not
// hold up the rest.
class Watchlist {
 public:
  // The viewers, the settings and the clock must outlive it.
  Watchlist(BySide<Viewer*> viewers, const ChoiceSettings& settings, Clock& clock)
      : viewers_(viewers), settings_(settings), clock_(clock) {}

  // Lists the tables again if that is due, and retries the tables that could not be examined.
  void begin_round();
  const TableChoice& choice() const { return *choice_; }
  // Null if the table is not watched, or has failed in this round.
  Watched find(const TableName& table);
  // Returns false, and notes why, if `work` throws. Throws if a database is out of reach.
  bool attempt(const TableName& table, const std::function<void()>& work);
  TableChoice list_afresh() const { return {viewers_, settings_}; }
  // Whether the catalogs in `now` still define `table` the same way. If not, that counts as a failure.
  bool is_current(const Watched& table, const TableChoice& now);

  struct TableError {
    std::string what;
    int rounds = 0;
  };
  // Why tables cannot be examined.
  const std::map<TableName, TableError>& troubles() const { return troubles_; }
  // What went wrong in this round. Empty if nothing did.
  const std::string& last_failure() const { return last_failure_; }

 private:
  void list();

  BySide<Viewer*> viewers_;
  const ChoiceSettings& settings_;
  Clock& clock_;
  std::unique_ptr<TableChoice> choice_;
  Duration list_at_ = Duration::min();
  std::map<TableName, Watched> examined_;
  std::map<TableName, TableError> troubles_;
  std::string last_failure_;
};

}  // namespace tandem
