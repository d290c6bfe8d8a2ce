// The routes about whether the rows are right: verdicts, findings, comparisons and repairs.

#include <algorithm>
#include <map>
#include <set>

#include "runtime/status/overview.h"
#include "views/findings_view.h"
#include "web/inspections.h"
#include "web/routes.h"

namespace tandem {
namespace {

// The record of a validation, or of an apply's comparisons through the API.
ValidationRecord record_for(const Call& call, const std::string& stage) {
  if (subject_of_stage(call.setup->config(), stage).apply != stage) return call.setup->read_validation(stage);
  ValidationRecord record = call.inspections.record_of(stage).value_or(ValidationRecord());
  record.doubt(call.setup->stage(stage).doubted_at_us());
  return record;
}

// The key by which findings are merged: an apply's validation and its comparison find the same rows.
std::string replica_of(const Call& call, const std::string& stage) {
  const std::string apply = subject_of_stage(call.setup->config(), stage).apply;
  return apply.empty() ? stage : apply;
}

// Counts each wrong row once, whoever has found it.
class WrongRows {
 public:
  void add(const std::string& replica, const TableName& name, const TableFindings& findings) {
    Table& table = tables_[{replica, name}];
    table.most = std::max(table.most, findings.wrong_rows());
    for (const auto& [id, row] : findings.rows) {
      if (row.is_fault() && table.ids.insert(id).second) table.listed += row.finding.rows;
    }
  }

  Json to_json() const {
    uint64_t rows = 0;
    uint64_t tables = 0;
    for (const auto& [name, table] : tables_) {
      rows += std::max(table.most, table.listed);
      tables += table.most > 0 ? 1 : 0;
    }
    return {{"rows", rows}, {"tables", tables}};
  }

 private:
  struct Table {
    std::set<uint64_t> ids;
    uint64_t listed = 0;
    uint64_t most = 0;
  };
  std::map<std::pair<std::string, TableName>, Table> tables_;
};

std::vector<std::string> judged_stages(const Call& call) {
  if (const auto stage = call.question.text("stage")) return {*stage};
  std::vector<std::string> stages;
  for (const ValidateConfig& validation : call.setup->config().validations) stages.push_back(validation.name);
  for (const ApplyConfig& apply : call.setup->config().applies) stages.push_back(apply.name);
  return stages;
}

bool reads_all_rows(const ValidateConfig& validation) {
  return validation.modes.contains(ValidationMode::sweep);
}

// The tables that no sweep and no comparison covers. They must show as unverified.
std::vector<TableName> unwatched_tables(const Call& call, const ApplyConfig& apply) {
  std::vector<TableFilter> validated;
  for (const ValidateConfig& validation : call.setup->config().validations) {
    if (validation.apply == apply.name && reads_all_rows(validation))
      validated.push_back(filter_for(validation.tables));
  }
  const std::set<uint64_t> compared = call.inspections.compared_in(apply.name);
  std::vector<TableName> names;
  for (const CapturedTable& table : tables_of(*call.setup, apply)) {
    const auto selects = [&](const TableFilter& filter) { return filter.selects(table.aliases); };
    if (!compared.contains(table.revision) && std::ranges::none_of(validated, selects))
      names.push_back(table.schema.name);
  }
  return names;
}

Json verdict_on(const TableStanding& watched, const TableFindings& findings, bool is_whole) {
  std::map<RowVerdict, uint64_t> rows;
  for (const auto& [id, row] : findings.rows) rows[row.finding.verdict] += row.finding.rows;
  std::string_view verdict = "unverified";
  if (watched.verified) verdict = is_whole ? "verified" : "sampled";
  if (rows[RowVerdict::parked] > 0) verdict = "parked";
  if (!findings.problem.empty()) verdict = "unchecked";
  if (findings.wrong_rows() > 0) verdict = "different";
  Json json = {{"verdict", verdict}};
  for (const RowVerdict kind : {RowVerdict::different, RowVerdict::missing, RowVerdict::extra,
                                RowVerdict::undecided, RowVerdict::parked}) {
    json[std::string(name_of(kind))] = rows[kind];
  }
  json["wrong"] = findings.wrong_rows();
  if (findings.unkept > 0) json["has_more"] = true;
  if (!findings.problem.empty()) json["error"] = findings.problem;
  if (const auto& moment = watched.verified) {
    json["verified_as_of"]["time"] = format_time(moment->time_us);
    if (moment->position) json["verified_as_of"]["position"] = moment->position->to_string();
  }
  return json;
}

Answer list_tables(const Call& call) {
  const Config& config = call.setup->config();
  Json list = Json::array();
  Json schemas = Json::array();
  WrongRows wrong;
  for (const std::string& stage : judged_stages(call)) {
    ValidationRecord record = record_for(call, stage);
    const std::string replica = replica_of(call, stage);
    // A stopped apply's transaction may touch any table, so no earlier verification still holds.
    if (read_status(*call.setup, replica).progress.stopped_at) record.doubt(system_clock().wall_time_us());
    if (record.schema)
      schemas.emplace_back(Json{{"stage", stage}, {"replica", replica}}).update(to_json(*record.schema));
    const ApplyConfig* apply = config.find_apply(stage);
    if (apply != nullptr) {
      for (const TableName& name : unwatched_tables(call, *apply)) record.watched[name].verified.reset();
    }
    const bool is_whole = apply != nullptr || reads_all_rows(config.validation(stage));
    for (const auto& [name, watched] : record.watched) {
      wrong.add(replica, name, record.tables[name]);
      list.emplace_back(Json{{"stage", stage}, {"table", name.to_string()}})
          .update(verdict_on(watched, record.tables[name], is_whole));
    }
  }
  return Answer::of({{"tables", list}, {"wrong", wrong.to_json()}, {"schemas", schemas}});
}

Answer list_findings(const Call& call) {
  std::vector<FoundTable> tables;
  std::map<std::pair<std::string, TableName>, std::set<uint64_t>> listed;
  for (const std::string& stage : judged_stages(call)) {
    for (FoundTable& table : found_tables(stage, record_for(call, stage), call.question.flag("all"))) {
      std::set<uint64_t>& ids = listed[{replica_of(call, stage), table.name}];
      std::erase_if(table.rows,
                    [&](const KeptRow& row) { return row.is_fault() && !ids.insert(row.finding.id).second; });
      tables.push_back(std::move(table));
    }
  }
  return Answer::of({{"findings", to_json(tables)}});
}

// The findings of one table that a request is about.
struct RequestedFindings {
  RequestedFindings(const Call& call, const std::vector<std::string>& ids)
      : subject(subject_of_stage(call.setup->config(), call.question.required_text("stage"))) {
    const std::string name = call.question.required_text("table");
    for (const FoundTable& found : found_tables(subject.name, record_for(call, subject.name), true)) {
      if (found.name.to_string() != name || !rows.empty()) continue;
      table = found.name;
      for (const KeptRow& row : found.rows) {
        if (ids.empty() ? row.is_fault() : std::ranges::count(ids, id_of(row.finding)) > 0)
          rows.push_back(row.finding);
      }
    }
    if (rows.empty()) {
      throw operator_error(fmt::format("{} has no such finding in {}", subject.name, name),
                           "list the findings again: the row may be right by now");
    }
  }

  Comparison open(const Call& call) const {
    return {call.setup.get(),
            subject,
            {.tables = {{TablePattern::only(table.to_string())}}},
            system_clock(),
            call.stop};
  }

  ValidateConfig subject;
  TableName table;
  std::vector<RowFinding> rows;
};

Answer show_finding(const Call& call) {
  const RequestedFindings requested(call, {call.question.required_text("id")});
  const Comparison::RowOnBothSides found =
      requested.open(call).look_at(requested.table, requested.rows.front());
  Json json = {{"stage", requested.subject.name},
               {"table", requested.table.to_string()},
               {"id", id_of(requested.rows.front())},
               {"source", nullptr},
               {"target", nullptr},
               {"source_rows", found.counts.source},
               {"target_rows", found.counts.target},
               {"columns", Json::array()}};
  for (size_t column = 0; column < found.schemas.source.columns.size(); ++column) {
    const Column& definition = found.schemas.source.columns[column];
    if (definition.name.empty()) continue;
    if (!found.rows.source.empty()) json["source"][definition.name] = to_json(found.rows.source[column]);
    if (!found.rows.target.empty()) json["target"][definition.name] = to_json(found.rows.target[column]);
    if (std::ranges::count(found.differing, column) > 0) json["columns"].push_back(definition.name);
  }
  return Answer::of(json);
}

Answer repair_findings(const Call& call) {
  const RequestedFindings requested(call, call.question.texts("ids"));
  const ValidateConfig& subject = requested.subject;
  // Never narrowed: telling a shared target's rows apart needs --where, which only the command line has.
  require_authority(call.setup->config(), subject, call.question.text("authority"), false);
  const TableReport report = requested.open(call).repair(requested.table, requested.rows);
  const std::string replica = replica_of(call, subject.name);
  call.inspections.note_repair(replica, requested.rows, report);
  // Only reading the table again can verify it, or list the faults that were not kept.
  const std::optional<ValidationRecord> compared = call.inspections.record_of(replica);
  if (compared && compared->tables.contains(requested.table) &&
      compared->tables.at(requested.table).count(true) == 0 && !call.inspections.is_running()) {
    call.inspections.start(call.setup, {subject_of_stage(call.setup->config(), replica),
                                        {TablePattern::only(requested.table.to_string())}});
  }
  return Answer::of(to_json(report));
}

Answer start_comparison(const Call& call) {
  const RequestParams& question = call.question;
  Inspections::Order order{subject_of_stage(call.setup->config(), question.required_text("stage")),
                           question.texts("tables"), question.flag("repair")};
  if (order.repairs) {
    require_authority(call.setup->config(), order.subject, question.text("authority"), !order.tables.empty());
  }
  call.inspections.start(call.setup, std::move(order));
  return Answer::of(call.inspections.state(), 202);
}

Answer cancel_comparison(const Call& call) {
  call.inspections.cancel();
  return Answer::of(call.inspections.state());
}

}  // namespace

std::vector<Route> verdict_routes() {
  using enum Route::Kind;
  return {
      {look, "/api/v1/tables", {"stage"}, list_tables},
      {look, "/api/v1/findings", {"stage", "all"}, list_findings},
      {look, "/api/v1/findings/show", {"stage", "table", "id"}, show_finding},
      {act, "/api/v1/findings/repair", {"stage", "table", "ids", "authority"}, repair_findings},
      {look, "/api/v1/compare", {}, [](const Call& call) { return Answer::of(call.inspections.state()); }},
      {act, "/api/v1/compare/start", {"stage", "tables", "repair", "authority"}, start_comparison},
      {act, "/api/v1/compare/cancel", {}, cancel_comparison}};
}

}  // namespace tandem
