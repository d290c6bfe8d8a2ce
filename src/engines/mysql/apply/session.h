#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

#include "engines/mysql/installed/own_tables.h"

namespace tandem::mysql {

// An apply's transactions, and the schema changes that cannot be part of them.
//
// Such a change commits all that came before it. So it is first noted on the target, with a digest of its
// table. A transaction that is made again after a crash then passes over each statement that is known to have
// run, or whose table is no longer as it was.
class Session {
 public:
  Session(const DatabaseUrl& url, std::string apply_id, const std::stop_token& stop);

  Connection& sql() { return connection_; }
  const std::string& apply_id() const { return apply_id_; }

  // These are as in Target.
  void begin(const FencingToken& fencing_token);
  void begin_as_user();
  void commit();
  void rollback();
  void set_provenance(const Provenance& provenance) { provenance_ = provenance.encode(); }
  void set_position(Position position);

  // The statements that follow belong to the change with this name, which is the same on each attempt.
  void begin_change(const std::string& name);
  // Inside a transaction, which goes on afterwards, even after a lasting error.
  void change_schema(const std::string& statements);
  // For what need not happen at all, or may be done twice. A later one with the same key replaces it.
  void after_commit(const std::string& key, std::string statement) { deferred_[key] = std::move(statement); }

 private:
  void count_transaction();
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
  // The prefixes of the notes that the commit removes.
  std::set<std::string> noted_;
  std::map<std::string, std::string> deferred_;
};

// An apply has one, with no key, that holds the id of the capture that it follows.
inline const std::string follows_record_kind = "follows";

}  // namespace tandem::mysql
