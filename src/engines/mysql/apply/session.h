#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

#include "engines/mysql/installed/own_tables.h"

namespace tandem::mysql {

// An apply's connection: its transactions, and the DDL that cannot be part of them.
//
// DDL commits the open transaction, so a crash can leave it done while the position is not stored. Each
// statement is therefore recorded on the target first, with a digest of its table. The retry skips a
// statement that is recorded as done, or whose table no longer has that digest.
class Session {
 public:
  Session(const DatabaseUrl& url, std::string apply_id, const std::stop_token& stop);

  Connection& sql() { return connection_; }
  const std::string& apply_id() const { return apply_id_; }

  // As in TransactionControl, ConcurrentTransactions, UserTransactions and ProgressStore.
  void begin(const FencingToken& fencing_token);
  void begin_unfenced(Duration lock_timeout);
  void fence(const FencingToken& fencing_token, Position expected);
  void begin_as_user();
  void commit();
  void rollback();
  void set_provenance(const Provenance& provenance) { provenance_ = provenance.encode(); }
  void set_position(Position position);

  // The statements that follow belong to the change with this name, which is the same on each attempt.
  void begin_change(const std::string& name);
  // Call inside a transaction. It commits that and opens a new one, even if it throws a lasting error.
  void change_schema(const std::string& statements);
  // For DDL that may safely be lost or repeated. A later statement with the same key replaces this one.
  void after_commit(const std::string& key, std::string statement) { deferred_[key] = std::move(statement); }

 private:
  std::string begin_statements() const;
  // The statements `first` go in the same round trip.
  void update_progress_row(std::string_view first, std::string_view condition);
  void begin_fenced() { update_progress_row(begin_statements() + "; ", ""); }
  std::string note() const { return origin_note(capture_id_, provenance_); }

  void run_once(const std::string& statement);
  void run_outside(const std::string& statement, const std::string& key);
  std::string adapted(std::string_view statement) const;

  std::string apply_id_;
  Connection connection_;
  Records records_{connection_};
  FencingToken fencing_token_;

  std::string capture_id_;
  std::string provenance_;
  std::string change_;
  std::map<std::string, int> times_run_;
  // Key prefixes of the statement records, which commit() deletes.
  std::set<std::string> noted_;
  std::map<std::string, std::string> deferred_;
};

// An apply has one record of this kind, with an empty key. It holds the id of the capture that it follows.
inline const std::string follows_record_kind = "follows";

}  // namespace tandem::mysql
