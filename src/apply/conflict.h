#pragma once

#include <string>

#include "base/error.h"
#include "connector/table_writer.h"

namespace tandem {

// A transaction that the target would not take.
class Conflict : public Error {
 public:
  // `problem` says what is wrong with `change`, and may say how to mend it.
  Conflict(const TransactionHeader& transaction, const Change& change, const Error& problem);

  Position position() const { return position_; }
  const TableName& table() const { return table_; }

 private:
  Position position_;
  TableName table_;
};

// Says why an update or a delete found no row, with what the target holds instead.
Error explain_missing_row(TableWriter& writer, const Change& change);

}  // namespace tandem
