#pragma once

#include <map>
#include <string>
#include <vector>

#include "apply/row/verdict.h"

namespace tandem {

// An engine may log an update as a delete and an insert, which would lose what the target had added to the
// row's additive columns. This carries that amount from the delete to the insert, within one transaction: if
// the source goes from 10 to 11 and the target has 15, the insert writes 16.
class CounterCarry {
 public:
  // Notes a delete, or corrects the sums of an insert.
  void carry(const TableSchema& table, const Policy& policy, const Situation& situation, Verdict& verdict);
  void clear() { corrections_.clear(); }

 private:
  using Sums = std::vector<std::pair<size_t, OwnedRow>>;

  static Sums corrections_for(const Policy& policy, const Situation& situation, const Verdict& verdict);

  // By table and key.
  std::map<std::pair<uint64_t, std::string>, Sums> corrections_;
};

}  // namespace tandem
