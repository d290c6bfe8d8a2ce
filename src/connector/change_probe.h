#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/change.h"
#include "model/owned_row.h"

namespace tandem {

struct KeyPage {
  std::vector<OwnedRow> keys;
  // Where the next page starts. Empty after the last.
  OwnedRow next;
};

// A look for the rows of one table that were written lately.
struct ActivityProbe {
  // A column that grows with each write. Without one, the engine goes by what it has.
  std::string modified;
  uint64_t most_keys = 0;
  // Otherwise it reads a bounded part of the table.
  bool may_read_all = false;
};

// How far a database's own log reaches.
struct LogEnd {
  // At or after every commit that can be seen.
  Position written;
  // What its replicas can have. Within `flush_delay`, every commit that can be seen is at or before it.
  Position flushed;
  Duration flush_delay{0};
};

// What a subscription takes of a table.
struct Subscribed {
  // In the engine's SQL. Both are empty for all.
  std::string where;
  std::vector<std::string> columns;
};

// What became of the changes beyond the bound of one read. `unseen` if none could be read.
enum class Backlog { none, left, skipped, unseen };

// A reader of the log that shares nothing with any capture, and holds the log only while it lives.
class LogProbe {
 public:
  virtual ~LogProbe() = default;
  // Hands over the changes since the last call, with values that are good only for finding rows. Past a
  // bound, it leaves the rest for the next call or, if it `may_skip`, passes over it.
  virtual Backlog read(bool may_skip, const std::function<void(const Change&)>& take) = 0;
};

// Tells which rows are worth comparing, and how far a replica has come. Nothing that it says is evidence
// about a row's values. It uses its viewer's connection, outside a view.
class ChangeProbe {
 public:
  virtual ~ChangeProbe() = default;

  // For a table with no key: the terms of a unique index over all its rows, if it has one.
  virtual std::vector<Column> unique_terms(const TableSchema& table) = 0;
  // Whether a row can be found by its key without reading the table.
  virtual bool is_indexed(const TableSchema& table) = 0;
  // Up to `rows` keys, in an order of this database's own. An empty `start` is the first page. The pages end
  // where
  // the table ended at the first. Nothing if it has no order in which that is cheap.
  virtual std::optional<KeyPage> keys_from(const TableSchema& table, Row start, uint64_t rows) = 0;
  // Evaluates a key with expressions for rows that need not exist.
  virtual std::vector<OwnedRow> keys_of(const TableSchema& table, const std::vector<OwnedRow>& rows) = 0;

  // By table id, a number that changes soon after the table is written. Nothing if the engine does not count.
  virtual std::optional<std::map<uint64_t, uint64_t>> write_counts() = 0;
  // Of rows that were written since the call that set `mark`, which starts empty.
  virtual std::vector<OwnedRow> recent_keys(const TableSchema& table, const ActivityProbe& probe,
                                            std::string& mark) = 0;
  // Throws what would keep open_log() from working, and changes nothing.
  virtual void check_log() = 0;
  virtual std::unique_ptr<LogProbe> open_log() = 0;

  virtual std::optional<LogEnd> log_end() = 0;
  // The same for a database and its physical standbys. Empty if the engine has none.
  virtual std::string lineage() = 0;
  virtual bool is_standby() = 0;
  // The one value of the user's query, which may only read. Nothing for NULL or no row.
  virtual std::optional<std::string> ask(const std::string& query) = 0;
  // The engine's own replication, if it has any. On a replica: what its subscriptions are called on their
  // sources, and whether each has finished its first copy. On a source: how far each subscription has come.
  virtual std::map<std::string, bool> subscriptions() { return {}; }
  virtual std::map<std::string, Position> subscribers() { return {}; }
  // On a replica: the publications from which those subscriptions take each table. On a source: what they
  // then give, of the tables for which that includes every kind of change.
  virtual std::map<TableName, std::vector<std::string>> publications_of(
      const std::map<std::string, Position>& /*subscribers*/) {
    return {};
  }
  virtual std::map<TableName, Subscribed> published(
      const std::map<TableName, std::vector<std::string>>& /*publications*/) {
    return {};
  }
};

}  // namespace tandem
