#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engines/sqlite/client/database.h"
#include "model/schema_change.h"

namespace tandem::sqlite {

// SQLite has no triggers on DDL or on sequences, so whoever notices such a change stores a note beside the
// change table. Notes are delivered *before* all unread changes, since those are read with the tables'
// present columns.
class SchemaLog {
 public:
  // `database` must outlive it. `log` is the change table's name.
  SchemaLog(Database& database, std::string log) : database_(database), log_(std::move(log)) {}

  // Whether the catalog differs from the stored definitions. Call inside a transaction.
  bool has_news();
  // How many steps of schema_version neither Tandem nor a change that notice() found accounts for. Nothing
  // before the first explain_changes().
  std::optional<int64_t> unexplained_changes();
  std::vector<SequenceUpdate> moved(const std::vector<Definition>& sequences);
  // Reads the notes after the position `after`. Returns the position of the last, or else `after`.
  int64_t read(int64_t after, const std::function<void(const Change&)>& take);
  bool has_notes(int64_t after, int64_t through, std::optional<Operation> operation = std::nullopt);

  // Call these inside a write transaction. A note takes the change table's next position, so if notice() or
  // note() returns true, the transaction must go on to add a row there.
  void create();
  bool notice(const Provenance& provenance);
  bool note(const std::vector<SequenceUpdate>& updates);
  // Resets unexplained_changes() to 0, so call it before the transaction's own DDL. If `rewritten` has any
  // table it adds a note, which needs a row as above.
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
