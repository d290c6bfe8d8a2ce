#include "verify/repairer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tandem {
namespace {

constexpr size_t most_whole_rows = 200;

std::vector<Value> only(const std::vector<size_t>& columns, Row row) {
  std::vector<Value> kept(row.size());
  for (const size_t column : columns) kept[column] = row[column];
  return kept;
}

}  // namespace

void TargetCorrections::begin(const TablePair& table) {
  open(table);
  begin_(*target_);
}

void TargetCorrections::open(const TablePair& table) {
  table_ = &table;
  // Use the source's types, so that a target column that would round the values is refused.
  TableSchema schema = table.written_schema(Side::source);
  // Rows are found by the key that they were compared by, whatever indexes the target has.
  schema.before_image = BeforeImage::all;
  schema.key_is_substitute = !schema.key.empty();
  target_ = connect_();
  writer_ = target_->tables().open_table(schema, schema.name, Use::apply);
}

void TargetCorrections::commit() {
  target_->transaction().commit();
  abandon();
}

void TargetCorrections::abandon() {
  writer_.reset();
  target_.reset();
}

bool TargetCorrections::write(Row before, Row after, const Observation& seen) {
  if (table_->has_key() && !table_->has_computed_key()) {
    const OwnedRow found = writer_->find((before.empty() ? after : before).data(), std::nullopt);
    if (found.empty() != before.empty()) return false;
    if (!found.empty() && hash_values(*table_, found.view()) != seen.value_hashes.target) return false;
  }
  if (before.empty()) return writer_->write_row(Operation::insert, {.after = after.data()});
  if (after.empty()) return writer_->write_row(Operation::erase, {.before = before.data()});
  return writer_->write_row(Operation::update, {before.data(), after.data()});
}

void ShownCorrections::begin(const TablePair& table) {
  table_ = &table;
  real_.open(table);
  real_.abandon();
}

bool ShownCorrections::write(Row before, Row after, const Observation& /*seen*/) {
  const TableSchema schema = table_->written_schema(Side::target);
  const auto stored = [&](Row row) { return row.first(std::min(row.size(), schema.columns.size())); };
  show_(target_.statement_for(schema, stored(before), stored(after)));
  return true;
}

std::unordered_map<uint64_t, uint64_t> correct(const SuspectReader& reader,
                                               const std::vector<Suspect>& faults,
                                               const Observations& observations, Corrections& corrections) {
  const TablePair& table = reader.table();
  if (table.may_differ()) {
    throw usage_error("rules or handlers keep some changes from it, so it may be meant to differ",
                      "`tandem recopy` makes it like the source");
  }
  if (table.is_shared() && table.where(Side::target).empty()) {
    throw usage_error("other applies write it too", "say with a condition which rows are this source's");
  }
  BySide<std::vector<Suspect>> surplus;
  std::vector<Suspect> different;
  std::unordered_map<uint64_t, uint64_t> left;
  for (const Suspect& fault : faults) {
    const auto& [on_source, on_target] = observations.at(fault.id).holdings;
    if (table.is_shared() && on_target.rows > 0 && !observations.at(fault.id).is_within.target) continue;
    // Several rows with one key cannot be told apart by it.
    if (table.has_key() && std::max(on_source.rows, on_target.rows) > 1) continue;
    if (on_source.rows == on_target.rows) {
      different.push_back(fault);
      continue;
    }
    surplus[on_source.rows > on_target.rows ? Side::source : Side::target].push_back(fault);
    left[fault.id] = std::max(on_source.rows, on_target.rows) - std::min(on_source.rows, on_target.rows);
  }

  std::unordered_map<uint64_t, uint64_t> written;
  const auto write = [&](uint64_t id, Row before, Row after) {
    if (corrections.write(before, after, observations.at(id))) ++written[id];
  };
  // A view that blocks writers is not held for long, so this read may see a later state. Skip rows that have
  // changed since they were judged.
  const auto read = [&](Side side, const std::vector<Suspect>& suspects, const SuspectReader::Take& take) {
    reader.read(side, suspects, [&](uint64_t id, Row row) {
      if (!table.has_key() || table.hash_of(row) == observations.at(id).holdings[side].sum) take(id, row);
    });
  };
  const auto take_one = [&](uint64_t id) { return left[id] > 0 && left[id]-- > 0; };
  // A write cannot find a row by a computed key, so it goes by the target's whole row.
  const bool needs_whole_rows = table.has_computed_key() || !corrections.writes_target();
  const std::vector<size_t>& finding = needs_whole_rows ? table.compared() : table.identifying();
  read(Side::target, surplus.target, [&](uint64_t id, Row row) {
    if (take_one(id)) write(id, only(finding, row), {});
  });
  const size_t step = needs_whole_rows ? most_whole_rows : different.size();
  for (auto from = different.begin(); from != different.end();) {
    const auto to = from + std::min<ptrdiff_t>(static_cast<ptrdiff_t>(step), different.end() - from);
    const std::vector<Suspect> some(std::exchange(from, to), to);
    std::unordered_map<uint64_t, OwnedRow> whole_rows;
    if (needs_whole_rows) {
      read(Side::target, some, [&](uint64_t id, Row row) { whole_rows.emplace(id, row); });
    }
    read(Side::source, some, [&](uint64_t id, Row row) {
      if (needs_whole_rows && !whole_rows.contains(id)) return;
      std::vector<size_t> columns = observations.at(id).differing_columns(table);
      std::ranges::copy(table.identifying(), std::back_inserter(columns));
      write(id, only(finding, needs_whole_rows ? whole_rows.at(id).view() : row), only(columns, row));
    });
  }
  read(Side::source, surplus.source, [&](uint64_t id, Row row) {
    if (take_one(id)) write(id, {}, row);
  });
  return written;
}

}  // namespace tandem
