#include "verify/repairer.h"

#include <algorithm>

namespace tandem {
namespace {

std::vector<Value> only(const std::vector<size_t>& columns, Row row) {
  std::vector<Value> kept(row.size());
  for (const size_t column : columns) kept[column] = row[column];
  return kept;
}

}  // namespace

void TargetCorrections::begin(const TablePair& table) {
  table_ = &table;
  // The source's, so that a column that would round its values is refused.
  TableSchema schema = table.schema();
  // Rows are found by the key that they were compared by, whatever indexes the target has.
  schema.before_image = BeforeImage::all;
  schema.key_is_substitute = table.has_key();
  writer_ = target_.open_table(schema, schema.name, Use::apply);
  begin_();
}

bool TargetCorrections::write(Row before, Row after, const Observation& seen) {
  if (table_->has_key()) {
    const OwnedRow found = writer_->find((before.empty() ? after : before).data(), std::nullopt);
    if (found.empty() != before.empty()) return false;
    if (!found.empty() && hash_values(*table_, found.view()) != seen.value_hashes.target) return false;
  }
  if (before.empty()) return writer_->write_row(Operation::insert, {.after = after.data()});
  if (after.empty()) return writer_->write_row(Operation::erase, {.before = before.data()});
  return writer_->write_row(Operation::update, {before.data(), after.data()});
}

bool ShownCorrections::write(Row before, Row after, const Observation& /*seen*/) {
  show_(target_.statement_for(table_->schema(Side::target), before, after));
  return true;
}

uint64_t correct(const SuspectReader& reader, const std::vector<Suspect>& faults,
                 const Observations& observations, bool is_shared, Corrections& corrections) {
  const TablePair& table = reader.table();
  BySide<std::vector<Suspect>> surplus;
  std::vector<Suspect> different;
  std::unordered_map<uint64_t, uint64_t> left;
  for (const Suspect& fault : faults) {
    const auto& [on_source, on_target] = observations.at(fault.id).holdings;
    // Several rows with one key cannot be told apart by it.
    if (table.has_key() && std::max(on_source.rows, on_target.rows) > 1) continue;
    if (on_source.rows == on_target.rows) {
      different.push_back(fault);
      continue;
    }
    surplus[on_source.rows > on_target.rows ? Side::source : Side::target].push_back(fault);
    left[fault.id] = std::max(on_source.rows, on_target.rows) - std::min(on_source.rows, on_target.rows);
  }

  if (is_shared) different = reader.within_condition(std::move(different));

  uint64_t written = 0;
  const auto write = [&](uint64_t id, Row before, Row after) {
    written += corrections.write(before, after, observations.at(id)) ? 1 : 0;
  };
  const auto take_one = [&](uint64_t id) { return left[id] > 0 && left[id]-- > 0; };
  reader.read(Side::target, surplus.target, [&](uint64_t id, Row row) {
    if (take_one(id)) write(id, only(table.identifying(), row), {});
  });
  reader.read(Side::source, different, [&](uint64_t id, Row row) {
    std::vector<size_t> columns = observations.at(id).differing_columns(table);
    std::ranges::copy(table.identifying(), std::back_inserter(columns));
    write(id, only(table.identifying(), row), only(columns, row));
  });
  reader.read(Side::source, surplus.source, [&](uint64_t id, Row row) {
    if (take_one(id)) write(id, {}, row);
  });
  return written;
}

}  // namespace tandem
