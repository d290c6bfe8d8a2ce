// The commands for error queues and for resolved conflicts.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/terminal.h"
#include "views/queue_view.h"

namespace tandem::cli {
namespace {

std::optional<std::string> stage_of(const Arguments& arguments) {
  return arguments.stage.empty() ? std::nullopt : std::optional(arguments.stage);
}

std::vector<QueueEntry> chosen_entries(const Setup& setup, const Arguments& arguments) {
  if (arguments.all == arguments.id.has_value()) {
    throw usage_error("name either one transaction's ID or --all", "`tandem errors list` shows the ids");
  }
  if (arguments.id) return {find_error(setup, stage_of(arguments), *arguments.id)};
  return list_errors(setup, stage_of(arguments));
}

void print_side_by_side(const ConflictReport& report) {
  std::vector<std::vector<std::string>> rows = {{"COLUMN", "EXPECTED", "FOUND", "NEW"}};
  for (size_t column = 0; column < report.table.columns.size(); ++column) {
    const auto shown = [&](const OwnedRow& row) {
      const std::string text = row.empty() ? "-" : row[column].describe();
      return !row.empty() && row[column].form() == Value::Form::digest ? text.substr(text.rfind('(')) : text;
    };
    const OwnedRow& wanted = report.expected.empty() ? report.incoming : report.expected;
    const bool differs = !wanted.empty() && !report.found.empty() && wanted[column].is_sent() &&
                         wanted[column] != report.found[column];
    rows.push_back({report.table.columns[column].name + (differs ? " *" : ""), shown(report.expected),
                    shown(report.found), shown(report.incoming)});
  }
  if (rows.size() > 1) print_table(rows);
}

void print_entry(const Setup& setup, const QueueEntry& entry, uint64_t most_changes) {
  const ParkedTransaction& parked = entry.parked;
  fmt::print("{} {} of {}: {}\n{}{}\n", parked.has_stopped_apply ? "Stopped at" : "Parked", parked.id,
             entry.apply->name, parked.header.describe(),
             parked.conflict ? fmt::format("{}: ", name_of(parked.conflict->kind)) : "",
             parked.describe_reason());
  if (parked.conflict) print_side_by_side(*parked.conflict);
  fmt::print("{}:\n", counted(parked.changes, "change"));
  read_changes(setup, entry, most_changes,
               [](const Change& change) { fmt::print("  {}\n", change.describe()); });
  if (parked.changes > most_changes) fmt::print("  ... (--limit shows more)\n");
}

}  // namespace

Exit errors_list(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const std::vector<QueueEntry> entries =
      arguments.id ? chosen_entries(setup, arguments) : list_errors(setup, stage_of(arguments));
  Json json = Json::array();
  std::vector<std::vector<std::string>> rows = {{"ID", "STAGE", "STATE", "POSITION", "CHANGES", "REASON"}};
  for (const QueueEntry& entry : entries) {
    const ParkedTransaction& parked = entry.parked;
    if (arguments.json) json.push_back(to_json(entry));
    rows.push_back({std::to_string(parked.id), entry.apply->name,
                    parked.has_stopped_apply ? "stopped" : "parked", parked.header.position.to_string(),
                    std::to_string(parked.changes), parked.describe_reason()});
  }
  if (arguments.json) {
    print(json);
  } else if (entries.empty()) {
    fmt::print("The error queue is empty.\n");
  } else {
    print_table(rows);
  }
  return entries.empty() ? Exit::done : Exit::unhealthy;
}

Exit errors_show(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const uint64_t most_changes = arguments.limit.value_or(usual_changes_shown);
  Json all = Json::array();
  const std::vector<QueueEntry> entries = chosen_entries(setup, arguments);
  if (entries.empty() && !arguments.json) fmt::print("The error queue is empty.\n");
  for (const QueueEntry& entry : entries) {
    if (!arguments.json) {
      print_entry(setup, entry, most_changes);
      continue;
    }
    all.push_back(to_json_with_changes(setup, entry, most_changes, {}));
  }
  if (arguments.json) print(arguments.all ? all : all.front());
  return Exit::done;
}

Exit errors_retry(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  std::optional<Method> one_off;
  if (arguments.resolve) one_off = *arguments.resolve == "overwrite" ? Method::overwrite : Method::discard;
  Json json = Json::array();
  bool applied_all = true;
  const auto tell = [&](const QueueEntry& entry, const std::optional<std::string>& reason) {
    applied_all = applied_all && !reason;
    if (!arguments.json) {
      fmt::print("{} of {}: {}\n", entry.parked.id, entry.apply->name,
                 reason ? "not applied: " + *reason
                        : std::string(one_off ? "resolved; `tandem conflicts` shows what lost" : "applied"));
      return;
    }
    json.push_back(retry_as_json(entry, reason));
  };
  const std::vector<QueueEntry> entries = chosen_entries(setup, arguments);
  retry_errors(setup, entries, one_off, tell, system_clock());
  if (arguments.json) {
    print(json);
  } else if (entries.empty()) {
    fmt::print("The error queue is empty.\n");
  } else if (const size_t left = list_errors(setup, entries.front().apply->name).size();
             arguments.id && applied_all && left > 0) {
    fmt::print("The queue still holds {}: `tandem errors retry --all{}` tries the rest.\n",
               counted(left, "transaction"), setup.command_suffix());
  }
  return applied_all ? Exit::done : Exit::unhealthy;
}

Exit errors_delete(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const std::vector<QueueEntry> entries = chosen_entries(setup, arguments);
  const auto ask = [&](const std::string& what) {
    return (arguments.json && arguments.yes) || confirm(what, arguments.yes);
  };
  if (!entries.empty() && !delete_errors(setup, entries, ask, system_clock())) return Exit::unhealthy;
  Json json = Json::array();
  for (const QueueEntry& entry : entries) {
    json.push_back({{"id", entry.parked.id}, {"stage", entry.apply->name}});
  }
  if (arguments.json) {
    print(json);
  } else {
    fmt::print("Deleted {}.\n", counted(entries.size(), "transaction"));
  }
  return Exit::done;
}

Exit conflicts(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const std::vector<ResolvedConflict> found =
      list_conflicts(setup, stage_of(arguments), {arguments.tables, {}});
  const size_t shown = std::min<uint64_t>(found.size(), arguments.limit.value_or(found.size()));

  Json all = Json::array();
  for (const ResolvedConflict& conflict : std::span(found).last(shown)) {
    const auto& [apply, report] = conflict;
    if (arguments.json) {
      all.push_back(to_json(conflict));
      continue;
    }
    constexpr std::array outcomes = {"", "the change won, and what was found lost",
                                     "the target won, and the change lost", "both were merged"};
    const std::string key = report.describe_key();
    fmt::print("{} {}: {} in {}{}, resolved by {}: {}\n  {}\n", format_time(report.time_us), apply->name,
               name_of(report.kind), report.table.name.to_string(), key.empty() ? "" : " (" + key + ")",
               name_of(report.method), outcomes.at(static_cast<size_t>(report.winner)),
               report.transaction.describe());
    print_side_by_side(report);
    fmt::print("\n");
  }
  if (arguments.json) print(all);
  if (!arguments.json && found.empty()) fmt::print("No resolved conflict is on record.\n");
  return Exit::done;
}

}  // namespace tandem::cli
