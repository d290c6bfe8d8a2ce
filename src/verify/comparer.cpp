#include "verify/comparer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/units.h"

namespace tandem {
namespace {

// Without a key, each look at suspects is a pass over the table.
constexpr size_t most_suspects = 20'000;
constexpr size_t most_keyless_suspects = 100'000;
constexpr uint64_t report_bytes = 256 * kibibyte;

}  // namespace

void Comparer::on_both_sides(const std::function<void(Side, Viewer&, const std::stop_token&)>& work) {
  PlainAligner as_they_are(viewers_);
  const OpenViews views(as_they_are, false);
  run_in_parallel(both_sides.size(), stop_, [&](size_t worker, const std::stop_token& stop) {
    const Side side = both_sides.at(worker);
    try {
      work(side, *viewers_[side], stop);
    } catch (const Error& error) {
      throw Error(error.kind(),
                  fmt::format("on the {}: {}", side == Side::source ? "source" : "target", error.what()),
                  error.fix());
    }
  });
}

uint64_t Comparer::count_rows(Side side, const TableSchema& table) {
  PlainAligner as_they_are(viewers_);
  const OpenViews views(as_they_are, false);
  TableSchema one_column = table;
  one_column.columns = {table.columns[table.key.empty() ? 0 : table.key.front()]};
  uint64_t rows = 0;
  viewers_[side]->read(one_column, {}, [&](Row) { ++rows; });
  return rows;
}

// Returns how many rows the source has in the part, if the servers could tell.
std::optional<uint64_t> Comparer::narrow_by_fingerprints(const TablePair& table, RowSelection& part) {
  if (!settings_.hashes_in_servers || !table.can_hash_in_servers()) return std::nullopt;
  BySide<std::optional<std::map<int64_t, Fingerprint>>> found;
  on_both_sides([&](Side side, Viewer& viewer, const std::stop_token&) {
    found[side] = viewer.fingerprints(table.schema(side), part);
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

void Comparer::hash_rows(const TablePair& table, const RowSelection& part, BySide<RowHashes>& hashes) {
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
    viewer.read(table.schema(side), part, [&](Row row) {
      const uint64_t hash = table.hash_of(row);
      hashes[side].add(table.has_key() ? table.id_of(row) : hash, hash, row, table.schema().key);
      ++rows;
      for (const Value& value : row) bytes += value.content().size() + 1;
      if (bytes >= report_bytes) account();
    });
    account();
  });
}

void Comparer::compare_next_part(const TablePair& table, TableReport& report) {
  RowSelection part = settings_.rows;
  if (report.next_key) part.from = report.next_key;
  std::optional<int64_t> end;
  if (table.schema().integer_key() && viewers_.source->estimate_rows(table.schema()) > settings_.part_rows) {
    end = viewers_.source->key_after(table.schema(), part.from, settings_.part_rows);
    if (part.before && end >= part.before) end.reset();
    if (end) part.before = end;
  }

  TableReport next = report;
  const RowSelection whole_part = part;
  const std::optional<uint64_t> counted_rows = narrow_by_fingerprints(table, part);
  if (counted_rows && settings_.on_rows) settings_.on_rows(*counted_rows);
  BySide<RowHashes> hashes{{local_file_system(), settings_.scratch_directory},
                           {local_file_system(), settings_.scratch_directory}};
  if (!counted_rows || !part.buckets.empty()) hash_rows(table, part, hashes);
  next.rows += counted_rows.value_or(hashes.source.rows());

  const SuspectReader reader(viewers_, table, whole_part);
  std::vector<Suspect> suspects;
  const auto settle_all = [&] {
    if (!suspects.empty()) {
      settle(std::exchange(suspects, {}), reader, aligner_, settings_.settle, next, clock_, stop_);
    }
  };
  RowHashes::find_suspects(hashes.source, hashes.target, [&](Suspect suspect) {
    suspects.push_back(std::move(suspect));
    if (suspects.size() >= (table.has_key() ? most_suspects : most_keyless_suspects)) settle_all();
  });
  settle_all();
  next.next_key = end;
  next.is_finished = !end;
  report = std::move(next);
}

}  // namespace tandem
