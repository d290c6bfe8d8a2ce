#include "verify/hash_diff.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/units.h"

namespace tandem {
namespace {

constexpr uint64_t report_bytes = 256 * kibibyte;

RowSelection on_side(const TablePair& table, Side side, RowSelection part) {
  part.where = table.where(side);
  part.shard_key = table.own_rows(side).shard_key;
  return part;
}

}  // namespace

void HashDiff::on_both_sides(const std::function<void(Side, Viewer&, const std::stop_token&)>& work) {
  run_in_parallel(both_sides.size(), stop_, [&](size_t worker, const std::stop_token& stop) {
    const Side side = both_sides.at(worker);
    try {
      const OpenView view(*viewers_[side]);
      work(side, *viewers_[side], stop);
    } catch (const Error& error) {
      throw Error(error.kind(),
                  fmt::format("on the {}: {}", side == Side::source ? "source" : "target", error.what()),
                  error.fix());
    }
  });
}

uint64_t HashDiff::count_rows(Side side, const TableSchema& table) {
  const OpenView view(*viewers_[side]);
  TableSchema one_column = table;
  one_column.columns = {table.columns[table.key.empty() ? 0 : table.key.front()]};
  uint64_t rows = 0;
  viewers_[side]->read(one_column, {}, [&](Row) { ++rows; });
  return rows;
}

// Has the servers hash buckets of rows, and narrows `part` to the buckets that differ. Returns the source's
// row count, or nothing if the servers cannot hash this table.
std::optional<uint64_t> HashDiff::narrow_by_fingerprints(const TablePair& table, RowSelection& part) {
  if (!settings_.hashes_in_servers || !part.keys.empty() || !table.can_hash_in_servers()) return std::nullopt;
  BySide<std::optional<std::map<int64_t, Fingerprint>>> found;
  on_both_sides([&](Side side, Viewer& viewer, const std::stop_token&) {
    found[side] = viewer.fingerprints(table.schema(side), on_side(table, side, part));
  });
  if (!found.source || !found.target) return std::nullopt;

  uint64_t rows = 0;
  for (const auto& [bucket, fingerprint] : *found.source) {
    rows += fingerprint.rows;
    const auto theirs = found.target->extract(bucket);
    if (!theirs || theirs.mapped() != fingerprint) part.buckets.push_back(bucket);
  }
  for (const auto& [bucket, fingerprint] : *found.target) part.buckets.push_back(bucket);
  return rows;
}

void HashDiff::hash_rows(const TablePair& table, const RowSelection& part, BySide<RowHashes>& hashes) {
  on_both_sides([&](Side side, Viewer& viewer, const std::stop_token& stop) {
    uint64_t rows = 0;
    uint64_t bytes = 0;
    const auto account = [&] {
      throttles_[side].spend(std::exchange(bytes, 0));
      if (side == Side::source && part.buckets.empty() && settings_.on_rows) {
        settings_.on_rows(std::exchange(rows, 0));
      }
      throw_if_stopped(stop);
      throttles_[side].wait(stop);
    };
    viewer.read(table.schema(side), on_side(table, side, part), [&](Row row) {
      const uint64_t hash = table.hash_of(row);
      hashes[side].add(table.has_key() ? table.id_of(row) : hash, hash, row, table.schema().key);
      ++rows;
      for (const Value& value : row) bytes += value.content().size() + 1;
      if (bytes >= report_bytes) account();
    });
    account();
  });
}

uint64_t HashDiff::find_suspects(const TablePair& table, RowSelection part,
                                 const std::function<void(Suspect)>& take) {
  const std::optional<uint64_t> counted_rows = narrow_by_fingerprints(table, part);
  if (counted_rows && settings_.on_rows) settings_.on_rows(*counted_rows);
  BySide<RowHashes> hashes{{local_file_system(), settings_.scratch_directory},
                           {local_file_system(), settings_.scratch_directory}};
  if (!counted_rows || !part.buckets.empty()) hash_rows(table, part, hashes);
  RowHashes::find_suspects(hashes.source, hashes.target, take);
  return counted_rows.value_or(hashes.source.rows());
}

}  // namespace tandem
