#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "model/change.h"
#include "model/settings/conflict_rule.h"

namespace tandem {

// One conflict, as it is stored and shown. Rows are summaries, and empty where there is none.
struct ConflictReport {
  // The numbers are stored.
  enum class Winner : uint8_t { neither, change, target, both };

  int64_t time_us = 0;
  TransactionHeader transaction;
  ConflictKind kind = ConflictKind::rejected;
  // Method::error if the conflict is not resolved.
  Method method = Method::error;
  Winner winner = Winner::neither;
  std::string why;

  // Has no name if the target refused the transaction as a whole.
  TableSchema table;
  Operation operation = Operation::insert;
  OwnedRow expected;
  OwnedRow found;
  OwnedRow incoming;
  // The resulting row, if it is neither `found` nor `incoming`. Only ConflictLog stores this.
  OwnedRow merged;

  // "id = 7". Empty if the table has no key.
  std::string describe_key() const;
  // What could not be done, and why, on one line.
  std::string describe() const;

  std::string encode() const;
  static ConflictReport decode(ByteReader& in);
};

// For an error raised while writing `change`, or at the commit if `change` is null.
ConflictReport report_of(const TransactionHeader& transaction, const Change* change, const Error& error);

// A transaction that the target would not take.
class Conflict : public Error {
 public:
  // Set `may_be_parked` only if the transaction's own rows are at fault. Any other cause, such as a missing
  // table, would fail the next transaction too.
  explicit Conflict(ConflictReport report, std::string fix = {}, bool may_be_parked = true);

  const ConflictReport& report() const { return *report_; }
  Position position() const { return report_->transaction.position; }
  bool may_be_parked() const { return may_be_parked_; }

 private:
  std::shared_ptr<const ConflictReport> report_;
  bool may_be_parked_;
};

}  // namespace tandem
