#include "verify/validation_record.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view magic = "TNDMVALD";
// Limits on the rows kept. Faults and undecided rows count separately.
constexpr uint64_t most_rows_of_table = 1000;
constexpr uint64_t most_rows = 10'000;
// Beyond this many unkept faults, a table's count stops growing.
constexpr uint64_t most_unkept = 1'000'000;

template <typename Item, typename Put>
void put_optional(std::string& out, const std::optional<Item>& item, Put put) {
  put_byte(out, item ? 1 : 0);
  if (item) put(out, *item);
}

template <typename Read>
auto read_optional(ByteReader& in, Read read) {
  return in.byte() != 0 ? std::optional(read(in)) : std::nullopt;
}

void put_position(std::string& out, const Position& position) { position.encode(out); }

void put_moment(std::string& out, const Moment& moment) {
  put_optional(out, moment.position, put_position);
  put_fixed(out, moment.time_us);
}

Moment read_moment(ByteReader& in) { return {read_optional(in, Position::decode), in.fixed<int64_t>()}; }

void put_cycle(std::string& out, const Cycle& cycle) {
  put_moment(out, cycle.start);
  put_string(out, cycle.gap);
  cycle.table.encode(out);
  put_byte(out, static_cast<uint8_t>(cycle.cursor.leg));
  cycle.cursor.next.encode(out);
  put_varint(out, cycle.rows);
}

Cycle read_cycle(ByteReader& in) {
  return {read_moment(in),
          std::string(in.string()),
          TableName::decode(in),
          {in.enumerator(SweepCursor::Leg::done), OwnedRow::decode(in)},
          in.varint()};
}

void put_table(std::string& out, const TableFindings& table) {
  put_strings(out, table.identifying);
  put_varint(out, table.rows.size());
  for (const auto& [id, row] : table.rows) {
    row.finding.encode(out);
    row.key.encode(out);
    put_moment(out, row.found);
  }
  put_varint(out, table.unkept);
  put_string(out, table.problem);
  put_string(out, table.repair_problem);
  put_byte(out, table.has_failed_sweep ? 1 : 0);
  put_varint(out, table.repaired);
}

TableFindings read_table(ByteReader& in) {
  TableFindings table{.identifying = in.strings()};
  for (size_t left = in.count(); left > 0; --left) {
    KeptRow row{RowFinding::decode(in, table.identifying.size()), OwnedRow::decode(in), read_moment(in)};
    const uint64_t id = row.finding.id;
    table.rows[id] = std::move(row);
  }
  table.unkept = in.varint();
  table.problem = in.string();
  table.repair_problem = in.string();
  table.has_failed_sweep = in.byte() != 0;
  table.repaired = in.varint();
  return table;
}

}  // namespace

uint64_t TableFindings::count(bool faults) const {
  return std::ranges::count_if(rows, [&](const auto& row) { return row.second.is_fault() == faults; });
}

uint64_t ValidationRecord::count(bool faults) const {
  uint64_t rows = 0;
  for (const auto& [name, table] : tables) rows += table.count(faults);
  return rows;
}

uint64_t TableFindings::wrong_rows() const {
  uint64_t wrong = unkept;
  for (const auto& [id, row] : rows) wrong += row.is_fault() ? row.finding.rows : 0;
  return wrong;
}

uint64_t ValidationRecord::wrong_rows() const {
  uint64_t wrong = 0;
  for (const auto& [name, table] : tables) wrong += table.wrong_rows();
  return wrong;
}

uint64_t ValidationRecord::schema_faults() const {
  return schema ? schema->count(Severity::fault) + (schema->problem.empty() ? 0 : 1) : 0;
}

void ValidationRecord::note_schema(SchemaReport report) {
  std::set<uint64_t> faults;
  for (const SchemaDifference& difference : schema.value_or(SchemaReport()).differences) {
    if (difference.severity == Severity::fault) faults.insert(difference.digest());
  }
  for (SchemaDifference& difference : report.differences) {
    if (difference.severity == Severity::undecided && faults.contains(difference.digest()))
      difference.severity = Severity::fault;
  }
  schema = std::move(report);
}

void ValidationRecord::end_pass() {
  for (auto& [name, table] : tables) {
    std::erase_if(table.unkept_ids, [](const auto& id) { return !id.second; });
    for (auto& [id, is_seen] : table.unkept_ids) is_seen = false;
    table.unkept = table.unkept_ids.size();
  }
}

void ValidationRecord::doubt(int64_t time_us) {
  if (verified && verified->as_of.time_us < time_us) verified.reset();
  for (auto& [name, table] : watched) {
    if (table.verified && table.verified->time_us < time_us) table.verified.reset();
  }
}

bool TableFindings::has_findings() const {
  const auto is_parked = [](const auto& row) { return row.second.finding.verdict == RowVerdict::parked; };
  return !is_sound() || std::ranges::any_of(rows, is_parked);
}

bool ValidationRecord::has_findings() const {
  return std::ranges::any_of(tables, [](const auto& table) { return table.second.has_findings(); });
}

void ValidationRecord::verify() {
  if (!pending) return;
  for (auto& [name, table] : watched) {
    const auto found = tables.find(name);
    const bool is_clean = found == tables.end() || !found->second.has_findings();
    if (is_clean && table.since_us <= pending->time_us) table.verified = pending;
  }
  if (has_findings() || schema_faults() > 0) return;
  verified = {*pending, count(false)};
  pending.reset();
}

void ValidationRecord::note(const TableReport& report, const std::vector<Suspect>& suspects,
                            const Moment& now) {
  TableFindings& table = tables[report.table];
  if (std::exchange(table.identifying, report.identifying) != report.identifying) table.rows.clear();
  std::unordered_map<uint64_t, const RowFinding*> findings;
  for (const RowFinding& finding : report.findings) findings[finding.id] = &finding;
  for (const Suspect& suspect : suspects) {
    if (findings.contains(suspect.id)) continue;
    table.rows.erase(suspect.id);
    table.unkept -= table.unkept_ids.erase(suspect.id);
  }
  const auto room_for = [&](bool faults) {
    return std::min(most_rows_of_table - std::min(most_rows_of_table, table.count(faults)),
                    most_rows - std::min(most_rows, count(faults)) + (table.count(faults) == 0 ? 1 : 0));
  };
  uint64_t room_for_faults = room_for(true);
  uint64_t room_for_undecided = report.is_stalled ? 0 : room_for(false);
  for (const Suspect& suspect : suspects) {
    const auto found = findings.find(suspect.id);
    if (found == findings.end()) continue;
    const RowFinding& finding = *found->second;
    const auto kept = table.rows.find(suspect.id);
    const bool is_faulty = is_fault(finding.verdict);
    if (kept != table.rows.end() && (kept->second.is_fault() || !is_faulty)) {
      if (kept->second.is_fault() == is_faulty) kept->second.finding = finding;
    } else if (uint64_t& room = is_faulty ? room_for_faults : room_for_undecided; room > 0) {
      --room;
      table.rows[suspect.id] = {finding, suspect.key, now};
      table.unkept -= table.unkept_ids.erase(suspect.id);
    } else {
      if (is_faulty && table.unkept_ids.size() < most_unkept) table.unkept_ids[suspect.id] = true;
      table.unkept = std::max<uint64_t>(table.unkept, table.unkept_ids.size());
      spoil_cycle(is_faulty
                      ? report.table.to_string() + " has more faults than are kept"
                      : fmt::format("rows of {} are undecided because {}", report.table.to_string(),
                                    report.why_undecided.empty() ? "they are parked" : report.why_undecided));
    }
  }
  if (table.count(true) == 0) table.repair_problem.clear();
}

void ValidationRecord::save(FileSystem& files, const std::string& path, const TrailKeys& keys) const {
  std::string out;
  for (const uint64_t number : {scope, rounds, checked, repaired, sweeps, rows_to_sweep}) {
    put_varint(out, number);
  }
  put_varint(out, tables.size());
  for (const auto& [name, table] : tables) {
    name.encode(out);
    put_table(out, table);
  }
  put_optional(out, cycle, put_cycle);
  put_optional(out, pending, put_moment);
  put_string(out, last_gap);
  put_optional(out, verified, [](std::string& to, const Verification& verification) {
    put_moment(to, verification.as_of);
    put_varint(to, verification.undecided);
  });
  put_optional(out, trail_position, put_position);
  put_varint(out, watched.size());
  for (const auto& [name, table] : watched) {
    name.encode(out);
    put_fixed(out, table.since_us);
    put_optional(out, table.verified, put_moment);
  }
  if (schema) schema->encode(out);
  files.replace_file(path, keys.encrypt_file(seal(magic, out)));
}

ValidationRecord ValidationRecord::load(FileSystem& files, const std::string& path, const TrailKeys& keys) {
  ValidationRecord record;
  const auto stored = files.read_file(path);
  if (!stored) return record;
  const std::string contents = keys.decrypt_file(*stored, path);
  const auto payload = unseal(magic, contents, path);
  if (!payload) throw operator_error(path + " is damaged", "remove it; the validation then starts anew");
  ByteReader in(*payload, path);
  for (uint64_t* number : {&record.scope, &record.rounds, &record.checked, &record.repaired, &record.sweeps,
                           &record.rows_to_sweep}) {
    *number = in.varint();
  }
  for (size_t left = in.count(); left > 0; --left) {
    const TableName name = TableName::decode(in);
    record.tables[name] = read_table(in);
  }
  record.cycle = read_optional(in, read_cycle);
  record.pending = read_optional(in, read_moment);
  record.last_gap = in.string();
  record.verified = read_optional(in, [](ByteReader& from) {
    return Verification{read_moment(from), from.varint()};
  });
  record.trail_position = read_optional(in, Position::decode);
  for (size_t left = in.count(); left > 0; --left) {
    const TableName name = TableName::decode(in);
    record.watched[name] = {in.fixed<int64_t>(), read_optional(in, read_moment)};
  }
  if (!in.at_end()) record.schema = SchemaReport::decode(in);
  return record;
}

}  // namespace tandem
