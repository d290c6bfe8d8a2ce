#include "verify/sweep.h"

#include <algorithm>

#include "base/text.h"

namespace tandem {
namespace {

using Leg = SweepCursor::Leg;
using Take = std::function<void(Suspect)>;

// Each key of a page becomes part of a statement.
constexpr uint64_t most_page_rows = 10'000;

SweptRows sweep_range(const TablePair& table, SweepCursor& cursor, uint64_t rows, HashDiff& hash_diff,
                      const Take& take) {
  RowSelection part;
  // The highest key when the pass began. The pass ends there, since new rows may come faster than it reads.
  std::optional<int64_t> last;
  if (cursor.leg == Leg::range) {
    part.from = parse_integer<int64_t>(cursor.next.view().front().content());
    last = parse_integer<int64_t>(cursor.next.view().back().content());
  }
  for (const Side side : both_sides) {
    if (cursor.leg != Leg::range)
      last = std::max(last, hash_diff.viewers()[side]->last_key(table.schema(side)));
    const auto end = hash_diff.viewers()[side]->key_after(table.schema(side), part.from, rows);
    // A target can hold one key many times, so make sure that the range advances.
    if (end && end > part.from) part.before = std::min(part.before.value_or(*end), *end);
  }
  const uint64_t checked = hash_diff.find_suspects(table, part, take);
  cursor = {part.before && part.before <= last ? Leg::range : Leg::done};
  for (const auto& key : {part.before, last}) {
    cursor.next.add({Value::Form::integer, std::to_string(key.value_or(0))});
  }
  return {checked, part.before ? rows : checked};
}

// Nothing if the table cannot be paged through.
std::optional<SweptRows> sweep_page(const TablePair& table, SweepCursor& cursor, uint64_t rows,
                                    HashDiff& hash_diff, const Take& take) {
  if (cursor.leg != Leg::source_keys && cursor.leg != Leg::target_keys) cursor = {Leg::source_keys};
  const Side side = cursor.leg == Leg::source_keys ? Side::source : Side::target;
  auto page = hash_diff.viewers()[side]->change_probe().keys_from(table.schema(side), cursor.next.view(),
                                                                  std::min(rows, most_page_rows));
  if (!page || !std::ranges::all_of(page->keys, can_find_by, &OwnedRow::view)) return std::nullopt;
  SweptRows swept{.read = page->keys.size()};
  if (!page->keys.empty())
    swept.checked = hash_diff.find_suspects(table, {.keys = std::move(page->keys)}, take);
  if (side == Side::target) swept.checked = 0;
  cursor.next = std::move(page->next);
  if (cursor.next.empty()) cursor.leg = side == Side::source ? Leg::target_keys : Leg::done;
  return swept;
}

}  // namespace

SweptRows sweep_on(const WatchedTable& table, SweepCursor& cursor, uint64_t rows, HashDiff& hash_diff,
                   const Take& take) {
  const TablePair& pair = table.pair;
  const auto is_integer = [&](Side side) { return pair.schema(side).integer_key().has_value(); };
  if (table.can_look_up && std::ranges::all_of(both_sides, is_integer)) {
    return sweep_range(pair, cursor, rows, hash_diff, take);
  }
  if (const auto swept = table.can_look_up ? sweep_page(pair, cursor, rows, hash_diff, take) : std::nullopt) {
    return *swept;
  }
  const uint64_t checked = hash_diff.find_suspects(pair, {}, take);
  cursor = {Leg::done};
  return {checked, checked};
}

}  // namespace tandem
