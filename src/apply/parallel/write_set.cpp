// Between batches, a missed dependency costs only time: the later batch then fails on a row that it expects,
// or holds a lock until the earlier one times out, and both are applied again in order. Within a batch, no
// lock helps. So once a row is late, so is every later change to it.

#include "apply/parallel/write_set.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace tandem {
namespace {

void add_claim(const std::vector<size_t>& columns, const Value* image, uint64_t seed,
               std::vector<uint64_t>& claims) {
  const auto hash = hash_of_values(columns, image, seed);
  if (hash && (claims.empty() || claims.back() != *hash)) claims.push_back(*hash);
}

bool must_all_wait(const RowSet& set) {
  const TableLayout& layout = set.table->writer->layout();
  // An earlier batch locks the parents of its rows when it checks them, which is just before its commit.
  const bool removes_parents =
      set.operation == SetOperation::erase &&
      std::ranges::count(layout.unchecked, Constraint::Role::referred, &Constraint::role) > 0;
  // Without a key, there is no telling which row a change will find.
  return set.table->keeps_order || removes_parents ||
         (layout.key.empty() && set.operation != SetOperation::insert);
}

}  // namespace

std::optional<uint64_t> hash_of_values(const std::vector<size_t>& columns, const Value* image,
                                       uint64_t seed) {
  if (image == nullptr || columns.empty()) return std::nullopt;
  for (const size_t column : columns) {
    if (!image[column].is_sent() || image[column].is_null()) return std::nullopt;
    seed = checksum(image[column].content(), seed);
  }
  return seed;
}

size_t WriteSet::slot_of(uint64_t hash) const {
  size_t slot = (hash >> 1) & (slots_.size() - 1);
  while (slots_[slot] != 0 && slots_[slot] != (hash | 1)) slot = (slot + 1) & (slots_.size() - 1);
  return slot;
}

bool WriteSet::contains(uint64_t hash) const { return used_ > 0 && slots_[slot_of(hash)] != 0; }

void WriteSet::add(uint64_t hash) {
  if (2 * ++used_ > slots_.size()) {
    for (const uint64_t held :
         std::exchange(slots_, std::vector<uint64_t>(std::max<size_t>(4 * slots_.size(), 64)))) {
      if (held != 0) slots_[slot_of(held)] = held;
    }
  }
  slots_[slot_of(hash)] = hash | 1;
}

Schedule schedule(std::vector<RowSet> sets, std::span<const WriteSet* const> earlier) {
  Schedule planned;
  WriteSet of_late_rows;
  const auto is_taken = [&](uint64_t claim) {
    return of_late_rows.contains(claim) ||
           std::ranges::any_of(earlier, [&](const WriteSet* other) { return other->contains(claim); });
  };
  std::vector<uint64_t> claims;
  for (RowSet& set : sets) {
    const TableLayout& layout = set.table->writer->layout();
    const uint64_t table = set.table->name_hash;
    const bool waits = must_all_wait(set) || (layout.key.empty() && of_late_rows.contains(table));
    RowSet late{set.table, set.operation};
    std::erase_if(set.rows, [&](const RowChange& row) {
      claims.clear();
      for (const Value* image : {row.before, row.after}) add_claim(layout.key, image, table, claims);
      for (size_t number = 0; number < layout.unique_keys.size(); ++number) {
        for (const Value* image : {row.before, row.after}) {
          add_claim(layout.unique_keys[number], image, table + 1 + number, claims);
        }
      }
      const bool is_late = waits || std::ranges::any_of(claims, is_taken);
      for (const uint64_t claim : claims) {
        planned.written.add(claim);
        if (is_late) of_late_rows.add(claim);
      }
      if (is_late) late.rows.push_back(row);
      return is_late;
    });
    if (!set.rows.empty()) planned.early.push_back(std::move(set));
    if (late.rows.empty()) continue;
    of_late_rows.add(table);
    planned.late.push_back(std::move(late));
  }
  return planned;
}

}  // namespace tandem
