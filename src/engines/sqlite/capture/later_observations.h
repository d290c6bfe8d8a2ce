#pragma once

#include <cstdint>
#include <optional>

#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// An index, in temporary tables, of the observations after the window being read (the rows of the change
// table that make one transaction). Without it, each window of a backlog would cost a pass over all the rest.
// `source` is a table's number, and a key is a rowid or an encoded primary key.
class LaterObservations {
 public:
  // `database` must outlive it. Outside a transaction.
  explicit LaterObservations(Database& database);

  // Every row of the change table up to here has been added, or lies in a window that has been read.
  int64_t end() const { return end_; }
  void set_end(int64_t position) { end_ = position; }
  bool has_any_after(int64_t position) const { return end_ > position; }

  // Call in order of position. A limit says that the table had no rowid above `highest_rowid` then.
  void add(int64_t source, const Value& key, int64_t position, bool is_present);
  void add_limit(int64_t source, int64_t highest_rowid, int64_t position);

  // The row's state at position `at`: the position of the observation that shows it, or 0 if it did not
  // exist. Nothing if it has not changed since.
  std::optional<int64_t> state_at(int64_t source, const Value& key, int64_t at);
  // The lowest limit after `at`: a row with a higher rowid has been absent at some time since.
  int64_t limit_since(int64_t source, int64_t at);
  // A query for the source and key of each row that was inserted between positions ?1 and ?2 and left only a
  // limit behind.
  static constexpr std::string_view unobserved_arrivals =
      "SELECT source, key FROM temp._tandem_later WHERE absent_at > ?1 AND absent_at <= ?2";

  void forget(int64_t source, const Value& key, int64_t position);
  void clear();

 private:
  int64_t last_absence(int64_t source, const Value& key);

  Database& database_;
  int64_t end_ = 0;
  bool is_empty_ = true;
  Statement add_;
  Statement drop_limits_;
  Statement add_limit_;
  Statement last_absence_;
  Statement first_;
  Statement limit_since_;
  Statement forget_;
};

}  // namespace tandem::sqlite
