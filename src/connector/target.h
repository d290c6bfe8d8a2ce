#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "connector/executor.h"
#include "connector/loose_key.h"
#include "connector/schema_editor.h"
#include "connector/source.h"
#include "connector/table_writer.h"
#include "model/message.h"
#include "model/placement.h"
#include "model/provenance.h"
#include "model/version.h"

namespace tandem {

// The version of the tables that Tandem keeps in a database, and of the records in them.
constexpr int64_t database_format_version = 1;

// Throws if `found` is not a version that this Tandem reads.
void require_database_format(int64_t found);

// Something that an apply keeps on its target, so that it commits together with rows.
struct TargetRecord {
  std::string apply_id;
  std::string key;
  std::string value;
};

// The right to write for an apply. It ends when anybody takes over from it.
struct FencingToken {
  int64_t epoch = 0;
  // Transactions that run side by side use different slots.
  size_t slot = 0;
  // How long to wait for a row that somebody else has locked. Without limit if not set.
  std::optional<Duration> lock_timeout;
};

// What is about to be asked of a target.
struct PrefetchList {
  std::vector<std::string> record_kinds;
  // For open_table().
  std::vector<TableName> tables;
};

// One connection of one apply to its database, for one thread. It must outlive its table writers.
// Every call throws Stopped soon after the stop that it was opened with is requested.
class Target {
 public:
  virtual ~Target() = default;

  virtual SchemaEditor& schema() = 0;
  virtual Executor& executor() = 0;

  // These change nothing, and work before anything is installed.

  // Use Glance.
  virtual void begin_prefetch(const PrefetchList& /*questions*/) {}
  virtual void end_prefetch() noexcept {}

  virtual bool sees(const std::string& source_presence) = 0;
  virtual void check(const std::vector<SourceTable>& tables, Diagnostics& diagnostics) = 0;
  // Of a schema that is about to be created.
  virtual void check_needs(const SchemaNeeds& needs, Diagnostics& diagnostics) = 0;
  virtual bool has_table(const TableName& table) = 0;
  // In the target's own terms, and also of Tandem's tables.
  virtual std::optional<TableSchema> describe(const TableName& table) = 0;
  // Its unique keys over plain columns. They must not outlive the target.
  virtual std::vector<LooseKey> loose_keys(const TableName& table) = 0;
  virtual bool has_rows(const TableName& table, const ShardKey& shard_key) = 0;
  // Nothing until the first copy has been loaded.
  virtual std::optional<Position> read_position() = 0;
  // For somebody else than the writer, who may have seen a commit that is not flushed yet.
  virtual void make_read_position_durable() {}
  // Of every apply, in key order. Inside a transaction, it also keeps other applies from doing the
  // same until that one ends.
  virtual std::vector<TargetRecord> read_records(const std::string& kind) = 0;
  // One of this apply's. Empty if there is none.
  virtual std::string read_record(const std::string& kind, const std::string& key) = 0;
  // Whether that capture reads this very database, and not one of which this is a backup.
  virtual bool has_capture(const std::string& capture_id) = 0;
  // The id of the capture that an apply follows. Only where an apply has taken over.
  virtual std::string capture_followed_by(const std::string& apply_id) = 0;
  // Where the database stands, if it is a backup of that capture's source and shows it.
  virtual std::optional<Position> position_as_backup_of(const std::string& capture_id) = 0;
  virtual std::vector<std::string> installed_objects() = 0;
  // The statement for a schema step that brings the table's statistics up to date.
  virtual std::string analyze_statement(const TableName& table) const = 0;
  // How many connections can usefully write at once.
  virtual size_t most_writers() const = 0;

  // Becoming the apply's one writer.

  // False if another connection has the lock. It is held until this one closes.
  virtual bool try_lock() = 0;
  // Installs what is missing, waits for the transactions of earlier writers, ends their permits, and
  // returns the epoch of the new ones. `capture_id` is of the capture that the apply follows.
  virtual int64_t take_over(const std::string& capture_id, size_t slots) = 0;
  // Makes `tables` exactly those whose writes are given versions for this apply's sake. Outside a
  // transaction.
  virtual void keep_versions(const std::vector<TableSchema>& tables, const Site& site) = 0;
  virtual TableName version_table(const TableSchema& table) const = 0;
  // These two write only if there is something to remove. Outside a transaction.
  virtual void prune_tombstones(const TableSchema& table, int64_t older_than_us) = 0;
  // Keeps the records with the highest keys, from `lowest_key` on, that fit in `most_bytes`.
  virtual void trim_records(const std::string& kind, const std::string& lowest_key, uint64_t most_bytes) = 0;

  // Begins by counting itself in the progress table. Throws a transient error, by commit() at the
  // latest, if the permit has ended.
  virtual void begin(const FencingToken& fencing_token) = 0;
  // The epoch of the apply's permits, for somebody who writes in its name while it is held. 0 if it has none.
  virtual int64_t current_epoch() = 0;
  // For a target that was opened with no apply id, and installs nothing. Captures take its work for a user's.
  virtual void begin_as_user() = 0;
  virtual void commit() = 0;
  // Commits, calls `committed` and begins again. An engine may put all that off until the next call, so that
  // the next writes are prepared while it finishes these. That call then throws what this would have thrown.
  // After a rollback, the commit has happened if and only if `committed` was called. It need not be durable
  // before the next commit().
  virtual void commit_and_continue(const FencingToken& fencing_token, const std::function<void()>& committed) {
    commit();
    committed();
    begin(fencing_token);
  }
  virtual void rollback() = 0;

  // Inside a transaction.

  virtual void write_position(Position position) = 0;
  // Tells the captures on this database where the transaction comes from. Without it, they take it for a
  // copy.
  virtual void write_provenance(const Provenance& provenance) = 0;
  // Records that belong to no apply. Reading one makes other applies wait to do the same until the
  // transaction ends.
  virtual std::string read_shared_record(const std::string& kind, const std::string& key) = 0;
  virtual void write_shared_record(const std::string& kind, const std::string& key,
                                   const std::string& value) = 0;
  // This one also works outside a transaction.
  virtual void write_record(const std::string& kind, const std::string& key, const std::string& value) = 0;
  // Those whose key starts with `key_prefix`.
  virtual void erase_records(const std::string& apply_id, const std::string& kind,
                             const std::string& key_prefix) = 0;
  virtual void revoke_tokens_of(const std::string& apply_id) = 0;
  // Returns false if the object exists already; the transaction must then be rolled back.
  virtual bool run(const SchemaStep& step) = 0;
  // Up to `most` of the rows that have these values, as `source` has its columns.
  virtual std::vector<OwnedRow> lock_rows(const TableSchema& source, const TableName& destination,
                                          const ShardKey& values, size_t most) = 0;
  // Readers that began earlier go on seeing the rows.
  virtual void delete_all(const TableName& table, const ShardKey& shard_key) = 0;
  // For SourceTable::unlogged_rows, which only some engines have.
  virtual void delete_where(const TableName& /*table*/, const std::string& /*condition*/) {}
  // For the captures on this database, if it has any.
  virtual void enqueue(const Message& message) = 0;
  // Removes what a backup of that capture's source has brought along.
  virtual void remove_capture_objects(const std::string& capture_id) = 0;

  // A staging table holds the next copy of a table, out of sight.
  virtual TableName staging_name(const TableName& table) const = 0;
  virtual void create_staging(const TableSchema& table, const TableName& destination) = 0;
  virtual void insert_from_staging(const TableSchema& table, const TableName& destination) = 0;
  // A missing one is no error.
  virtual void drop_staging(const TableName& table) = 0;

  // Throws if `destination` is missing or could not hold the rows of `source` exactly.
  virtual std::unique_ptr<TableWriter> open_table(const TableSchema& source, const TableName& destination,
                                                  Use use) = 0;

  // Outside a transaction. Leaves user tables as they are.
  virtual void uninstall() = 0;
};

// Saves round trips. While it lives, the position, the records and the tables may be reported as they were
// when it began, so nothing may be written or waited for meanwhile. Glances may nest.
class Prefetch {
 public:
  Prefetch(Target& target, const PrefetchList& prefetch_list) : target_(target) { target.begin_prefetch(prefetch_list); }
  Prefetch(const Prefetch&) = delete;
  Prefetch& operator=(const Prefetch&) = delete;
  ~Prefetch() { target_.end_prefetch(); }

 private:
  Target& target_;
};

// Errors that every engine words alike.
Error fenced_out_error();
Error missing_table_error(const TableName& table);
Error missing_column_error(const TableName& table, const Column& column);
Error unfit_column_error(const TableName& table, const Column& column, const std::string& target_type);
Error uncomputed_column_error(const TableName& table, const std::string& column);
Error duplicate_key_error(const TableName& table);
Error row_count_error(const TableName& table);

}  // namespace tandem
