#include "copy/copy_records.h"

#include <algorithm>
#include <set>

namespace tandem {
namespace {

constexpr std::string_view subject = "Tandem's records on the target";

// Names can be long and hold anything, so keys are made of a digest.
std::string key_of(const TableCopy& copy) {
  std::string name;
  copy.name.encode(name);
  return fmt::format("{}{:016x}", copy.staged ? 's' : 'd', checksum(name));
}

std::string key_of_step(uint64_t number) { return fmt::format("{:012}", number); }

}  // namespace

std::vector<TableName> StoredCopies::merged_without_shard_key(const TableName& table,
                                                              const Placement& placement) const {
  std::set<TableName> names;
  for (const auto* copies : {&direct, &staged}) {
    for (const auto& [name, copy] : *copies) {
      if (placement.shard_key.empty() && copy.target() == placement.target && name != table)
        names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

std::vector<TargetRecord> CopyRecords::own(const std::string& kind) {
  std::vector<TargetRecord> records = target_.records().read_records(kind);
  std::erase_if(records, [&](const TargetRecord& record) { return record.apply_id != apply_id_; });
  return records;
}

StoredCopies CopyRecords::read_copies() {
  const Prefetch prefetch(target_, {{"trail", "table", "range"}});
  StoredCopies stored;
  for (const TargetRecord& record : own("trail")) {
    stored.trail_id = ByteReader(record.value, subject).fixed<uint64_t>();
  }

  std::map<std::string, TableCopy*> by_key;
  for (const TargetRecord& record : target_.records().read_records("table")) {
    ByteReader in(record.value, subject);
    const TableCopy copy = TableCopy::decode(in);
    if (record.apply_id == apply_id_) {
      by_key[record.key] = &((copy.staged ? stored.staged : stored.direct)[copy.name] = copy);
    } else {
      stored.foreign.insert({copy.target(), {record.apply_id, copy}});
    }
  }
  for (const TargetRecord& record : own("range")) {
    ByteReader in(record.value, subject);
    const auto copy = by_key.find(record.key.substr(0, record.key.find('/')));
    // A reader other than the apply can see a range whose copy began between the two reads.
    if (copy == by_key.end()) continue;
    copy->second->ranges.push_back({{in.fixed<int64_t>(), in.fixed<int64_t>()}, Position::decode(in)});
  }
  for (const auto& [key, copy] : by_key) {
    std::ranges::sort(copy->ranges, {}, [](const CopiedRange& range) { return range.keys.low; });
  }
  return stored;
}

std::vector<SchemaStep> CopyRecords::read_steps() {
  std::vector<SchemaStep> steps;
  for (const TargetRecord& record : own("step")) {
    ByteReader in(record.value, subject);
    steps.push_back(SchemaStep::decode(in));
  }
  return steps;
}

void CopyRecords::write_trail_id(uint64_t trail_id) {
  std::string value;
  put_fixed(value, trail_id);
  target_.records().write_record("trail", "id", value);
}

void CopyRecords::write_copy(const TableCopy& copy) {
  target_.records().write_record("table", key_of(copy), copy.encode());
}

void CopyRecords::write_range(const TableCopy& copy, const CopiedRange& range) {
  std::string value;
  put_fixed(value, range.keys.low);
  put_fixed(value, range.keys.high);
  range.position.encode(value);
  target_.records().write_record("range", fmt::format("{}/{}", key_of(copy), range.keys.low), value);
}

void CopyRecords::erase_ranges(const TableCopy& copy) {
  target_.records().erase_records(apply_id_, "range", key_of(copy));
}

void CopyRecords::erase_copy(const TableCopy& copy) {
  erase_ranges(copy);
  target_.records().erase_records(apply_id_, "table", key_of(copy));
  if (copy.staged) target_.staging().drop_staging(copy.name);
}

void CopyRecords::require_new_copy(const TableName& table, StoredCopies& copies) {
  if (auto staged = copies.staged.extract(table)) {
    TableCopy& copy = staged.mapped();
    erase_copy(copy);
    copies.direct.try_emplace(table, TableCopy{.name = table,
                                               .origin = copy.origin,
                                               .table_id = copy.table_id,
                                               .defined_at = copy.defined_at,
                                               .aliases = copy.aliases,
                                               .placement = copy.placement});
  }
  TableCopy& copy = copies.direct.at(table);
  copy.needs_copy = true;
  write_copy(copy);
}

TableCopy CopyRecords::take_copy(const TableName& table, StoredCopies& copies) {
  TableCopy copy = std::move(copies.direct.extract(table).mapped());
  erase_copy(copy);
  return copy;
}

void CopyRecords::erase_foreign_copy(const std::string& apply_id, const TableCopy& copy) {
  target_.peers().revoke_tokens_of(apply_id);
  target_.records().erase_records(apply_id, "range", key_of(copy));
  target_.records().erase_records(apply_id, "table", key_of(copy));
}

void CopyRecords::append_steps(std::vector<SchemaStep> steps) {
  const std::vector<SchemaStep> stored = read_steps();
  const uint64_t first = stored.empty() ? 0 : stored.back().number + 1;
  for (SchemaStep& step : steps) {
    step.number += first;
    if (step.owner) *step.owner += first;
    target_.records().write_record("step", key_of_step(step.number), step.encode());
  }
}

void CopyRecords::erase_step(uint64_t number) {
  target_.records().erase_records(apply_id_, "step", key_of_step(number));
}

}  // namespace tandem
