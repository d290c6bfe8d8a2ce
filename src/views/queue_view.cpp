#include "views/queue_view.h"

#include <array>

#include "base/units.h"

namespace tandem {
namespace {

std::string_view name_of(ConflictReport::Winner winner) {
  constexpr std::array<std::string_view, 4> names = {"neither", "change", "target", "both"};
  return names.at(static_cast<size_t>(winner));
}

void add_conflict(Json& json, const ConflictReport& report) {
  json["kind"] = name_of(report.kind);
  json["why"] = report.why;
  if (report.table.columns.empty()) return;
  json["table"] = report.table.name.to_string();
  json["operation"] = name_of(report.operation);
  json["key"] = Json::object();
  for (const size_t column : report.table.key) {
    const OwnedRow& row = report.expected.empty() ? report.incoming : report.expected;
    if (!row.empty()) json["key"][report.table.columns[column].name] = to_json(row[column]);
  }
  json["expected"] = to_json(report.table, report.expected.view());
  json["found"] = to_json(report.table, report.found.view());
  json["new"] = to_json(report.table, report.incoming.view());
  if (!report.merged.empty()) json["merged"] = to_json(report.table, report.merged.view());
}

}  // namespace

Json to_json(const QueueEntry& entry) {
  const ParkedTransaction& parked = entry.parked;
  Json json = {{"id", parked.id},
               {"stage", entry.apply->name},
               {"state", parked.has_stopped_apply ? "stopped" : "parked"}};
  add_transaction(json, parked.header);
  json["tables"] = parked.tables;
  json["changes"] = parked.changes;
  json["bytes"] = parked.bytes;
  json["reason"] = parked.describe_reason();
  if (parked.behind != 0) json["behind"] = parked.behind;
  if (parked.conflict) add_conflict(json["conflict"], *parked.conflict);
  return json;
}

Json to_json_with_changes(const Setup& setup, const QueueEntry& entry, uint64_t most,
                          const std::stop_token& stop) {
  Json json = to_json(entry);
  const auto add = [&](Change change) {
    const OwnedRow before = OwnedRow::summary_of(change.before);
    const OwnedRow after = OwnedRow::summary_of(change.after);
    change.before = before.view();
    change.after = after.view();
    add_change(json["first_changes"].emplace_back(), change);
  };
  read_changes(setup, entry, most, add, stop);
  return json;
}

Json retry_as_json(const QueueEntry& entry, const std::optional<std::string>& reason) {
  Json json = {{"id", entry.parked.id}, {"stage", entry.apply->name}, {"applied", !reason}};
  if (reason) json["reason"] = *reason;
  return json;
}

Json to_json(const ResolvedConflict& conflict) {
  const auto& [apply, report] = conflict;
  Json json = {{"time", format_time(report.time_us)}, {"stage", apply->name}};
  add_conflict(json, report);
  json["method"] = name_of(report.method);
  json["winner"] = name_of(report.winner);
  add_transaction(json, report.transaction);
  return json;
}

}  // namespace tandem
