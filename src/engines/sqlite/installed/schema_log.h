#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engines/sqlite/client/database.h"
#include "model/schema_change.h"

namespace tandem::sqlite {

// SQLite has no triggers on DDL or on sequences, so whoever notices a change leaves a note beside the change
// table. A note is read *before* the changes that are still unread, since those are read as the tables are
// now.
class SchemaLog {
 public:
  // `database` must outlive it. `log` is the change table's name.
  SchemaLog(Database& database, std::string log) : database_(database), log_(std::move(log)) {}

  // Inside a transaction.
  bool has_news();
  // Schema changes by others that notice() has found no trace of. Nothing before the first explain_changes().
  std::optional<int64_t> unexplained_changes();
  std::vector<SequenceUpdate> moved(const std::vector<Definition>& sequences);
  // The notes after that place in the change table. Returns the place of the last, or else `after`.
  int64_t read(int64_t after, const std::function<void(const Change&)>& take);
  bool has_notes(int64_t after, int64_t through, std::optional<Operation> operation = std::nullopt);

  // Inside a write transaction, which must go on to add a row to the change table if one of the first two
  // returns true.
  void create();
  bool notice(const Provenance& provenance);
  bool note(const std::vector<SequenceUpdate>& updates);
  // Before the transaction changes the schema. With any table, it too needs that row.
  void explain_changes(const std::set<uint64_t>& rewritten);
  void prune_through(int64_t row);

 private:
  std::vector<Alteration> compare();
  void add(const Note& note);

  Database& database_;
  std::string log_;
  int64_t checked_version_ = -1;
};

}  // namespace tandem::sqlite
