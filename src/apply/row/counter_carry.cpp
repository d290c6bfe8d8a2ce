#include "apply/row/counter_carry.h"

#include <algorithm>

#include "model/value_math.h"

namespace tandem {

CounterCarry::Sums CounterCarry::corrections_for(const Policy& policy, const Situation& situation,
                                                 const Verdict& verdict) {
  const bool is_deleted = verdict.action == Verdict::Action::erase;
  Sums corrections;
  // The change's version told decide() whether an insert follows, so its sums already exclude the old values.
  if (situation.is_stamped) {
    std::ranges::copy_if(verdict.sums, std::back_inserter(corrections),
                         [&](const auto& sum) { return is_deleted && !sum.second[0].is_null(); });
    return corrections;
  }
  for (const size_t column : policy.additive) {
    const Value& expected = situation.expected[column];
    if (!expected.is_sent() || (is_deleted && expected == situation.found[column])) continue;
    auto correction =
        add_difference(is_deleted ? situation.found[column] : Value::null(), expected, Value::null());
    if (correction) corrections.emplace_back(column, std::move(*correction));
  }
  return corrections;
}

void CounterCarry::carry(const TableSchema& table, const Policy& policy, const Situation& situation,
                         Verdict& verdict) {
  const bool inserts = situation.operation == Operation::insert;
  const bool deletes = situation.operation == Operation::erase && !situation.found.empty();
  if (policy.additive.empty() || (!deletes && (!inserts || corrections_.empty()))) return;
  std::pair<uint64_t, std::string> row(table.id, "");
  version_row(table, (inserts ? situation.incoming : situation.expected).view(), {}).encode(row.second);
  if (deletes) {
    if (Sums corrections = corrections_for(policy, situation, verdict); !corrections.empty()) {
      corrections_[row] = std::move(corrections);
    }
    return;
  }

  const auto carried = corrections_.extract(row);
  if (!carried || (verdict.action == Verdict::Action::none && situation.found.empty())) return;
  for (const auto& [column, correction] : carried.mapped()) {
    Value planned = (situation.found.empty() ? situation.incoming : situation.found)[column];
    for (const auto& [summed, sum] : verdict.sums) {
      if (summed == column) planned = sum[0];
    }
    auto corrected = add_difference(planned, Value::null(), correction[0]);
    if (!corrected) continue;
    verdict.sums.emplace_back(column, std::move(*corrected));
    if (verdict.action == Verdict::Action::none) verdict.action = Verdict::Action::update;
  }
}

}  // namespace tandem
