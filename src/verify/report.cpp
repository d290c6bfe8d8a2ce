#include "verify/report.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/value_math.h"

namespace tandem {

std::string_view name_of(RowVerdict verdict) {
  constexpr std::array<std::string_view, 5> names = {"different", "missing", "extra", "undecided", "parked"};
  return names.at(static_cast<size_t>(verdict));
}

bool precedes(const RowFinding& a, const RowFinding& b) {
  return std::ranges::lexicographical_compare(
      a.identity.view(), b.identity.view(),
      [](const Value& x, const Value& y) { return std::is_lt(compare_values(LogicalType::other, x, y)); });
}

std::string RowFinding::describe(const std::vector<std::string>& identifying) const {
  // A row with no key is named by all its values.
  constexpr size_t longest = 200;
  std::string values;
  size_t part = 0;
  for (; part < identifying.size() && values.size() < longest; ++part) {
    values += fmt::format("{}{} = {}", part == 0 ? "" : ", ", identifying[part], identity[part].describe());
  }
  return fmt::format("{}{}{}{}", values, part < identifying.size() ? ", ..." : "",
                     rows > 1 ? fmt::format(" ({} times)", rows) : "",
                     columns.empty() ? "" : " in " + join(columns, ", "));
}

void RowFinding::encode(std::string& out) const {
  put_byte(out, static_cast<uint8_t>(verdict));
  identity.encode(out);
  put_varint(out, rows);
  put_strings(out, columns);
  put_fixed(out, id);
}

RowFinding RowFinding::decode(ByteReader& in, size_t identifying_columns) {
  RowFinding finding{in.enumerator(RowVerdict::parked), OwnedRow::decode(in), in.varint(), in.strings(),
                     in.fixed<uint64_t>()};
  if (finding.identity.view().size() != identifying_columns) in.fail("a key does not fit its table");
  return finding;
}

void TableReport::add(RowFinding finding, size_t most_findings) {
  const std::array counts = {&different, &missing, &extra, &undecided, &parked};
  *counts.at(static_cast<size_t>(finding.verdict)) += finding.rows;
  if (finding.verdict == RowVerdict::parked) undecided += finding.rows;
  if (findings.size() < most_findings) findings.push_back(std::move(finding));
}

std::string TableReport::encode() const {
  std::string out;
  table.encode(out);
  put_strings(out, identifying);
  for (const uint64_t count : {rows, different, missing, extra, undecided, parked, repaired}) {
    put_varint(out, count);
  }
  put_varint(out, findings.size());
  for (const RowFinding& finding : findings) finding.encode(out);
  put_string(out, why_undecided);
  put_string(out, problem);
  put_byte(out, is_finished ? 1 : 0);
  put_byte(out, next_key ? 1 : 0);
  if (next_key) put_fixed(out, *next_key);
  return out;
}

TableReport TableReport::decode(ByteReader& in) {
  TableReport report{TableName::decode(in), in.strings()};
  for (uint64_t* count : {&report.rows, &report.different, &report.missing, &report.extra, &report.undecided,
                          &report.parked, &report.repaired}) {
    *count = in.varint();
  }
  for (size_t left = in.count(); left > 0; --left) {
    report.findings.push_back(RowFinding::decode(in, report.identifying.size()));
  }
  report.why_undecided = in.string();
  report.problem = in.string();
  report.is_finished = in.byte() != 0;
  if (in.byte() != 0) report.next_key = in.fixed<int64_t>();
  return report;
}

}  // namespace tandem
