#include "apply/row/conflict_log.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem {
namespace {

const std::string record_kind = "conflict";

std::string key_of(int64_t time_us) { return fmt::format("{:020}", std::max<int64_t>(time_us, 0)); }

}  // namespace

void ConflictLog::record(ConflictReport report) {
  report.time_us = last_time_us_ = std::max(clock_.wall_time_us(), last_time_us_ + 1);
  std::string value = report.encode();
  if (!report.merged.empty()) report.merged.encode(value);
  target_.records().write_record(record_kind, key_of(report.time_us), value);
  bytes_since_trim_ += value.size();
}

void ConflictLog::trim(Duration retention, uint64_t most_bytes) {
  target_.records().trim_records(record_kind, key_of(clock_.wall_time_us() - retention.count()), most_bytes);
  bytes_since_trim_ = 0;
}

std::vector<ConflictReport> ConflictLog::read(Target& target, const std::string& apply_id) {
  std::vector<ConflictReport> reports;
  for (const TargetRecord& record : target.records().read_records(record_kind)) {
    ByteReader in(record.value, "the record of a resolved conflict");
    if (record.apply_id != apply_id) continue;
    ConflictReport& report = reports.emplace_back(ConflictReport::decode(in));
    if (!in.at_end()) report.merged = OwnedRow::decode(in);
  }
  return reports;
}

}  // namespace tandem
