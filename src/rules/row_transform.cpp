#include "rules/row_transform.h"

#include <algorithm>

namespace tandem {

RowTransform::RowTransform(const RuleChain& rules, const TableSchema& stored, const TableAliases& aliases,
                           TransactionHeader moment)
    : moment_(std::move(moment)),
      capture_(rules.capture, std::make_shared<const TableSchema>(stored), aliases,
               BoundRules::Naming::renames),
      logged_aliases_(rules.capture.aliases_after(stored.name, aliases)),
      apply_(rules.apply, capture_.schema(), logged_aliases_, BoundRules::Naming::keeps) {}

Placement RowTransform::placement() const {
  return {apply_.plan().target(), apply_.columns().shard_key(), capture_.digest(), apply_.digest()};
}

std::optional<size_t> RowTransform::source_of(size_t column) const {
  const auto logged = apply_.columns().source_of(column);
  return logged ? capture_.columns().source_of(*logged) : std::nullopt;
}

std::optional<Value> RowTransform::constant_of(size_t column, Arena& arena) const {
  const auto logged = apply_.columns().source_of(column);
  return logged ? capture_.columns().constant_of(*logged, arena)
                : apply_.columns().constant_of(column, arena);
}

bool RowTransform::is_comparable(size_t column) const {
  return apply_.columns().is_comparable(column) &&
         std::ranges::all_of(apply_.columns().inputs_of(column),
                             [&](size_t logged) { return capture_.columns().is_comparable(logged); });
}

}  // namespace tandem
