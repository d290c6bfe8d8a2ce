#include "runtime/preflight.h"

#include <algorithm>

#include "base/text.h"
#include "capture/table_selection.h"
#include "runtime/apply_goal.h"

namespace tandem {
namespace {

// One failure must not hide the problems that can still be found.
template <typename Work>
bool attempt(Findings& findings, Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    findings.record(error);
    return false;
  }
}

std::vector<TableAliases> aliases_of(const std::vector<SourceTable>& tables) {
  std::vector<TableAliases> aliases;
  aliases.reserve(tables.size());
  for (const SourceTable& table : tables) aliases.push_back(table.aliases);
  return aliases;
}

// One capture's source, as its applies need it too.
class Preflight {
 public:
  Preflight(const Setup& setup, const CaptureConfig& capture, std::stop_token stop)
      : setup_(setup), capture_(capture), trail_(setup.trail(capture.name)), stop_(std::move(stop)) {}

  StageReport check_capture(bool in_depth) {
    StageReport report{.stage = capture_.name, .summary = "capture", .is_new = !trail_.exists()};
    Findings& findings = report.findings;
    std::vector<SourceTable> all;
    const bool listed = attempt(findings, [&] {
      filter_ = filter_for(capture_.tables);
      report.summary = "capture from " + capture_.database.url().address;
      auto source = setup_.open_source(capture_, capture_.name, stop_);
      if (!report.is_new) {
        require_same_origin(*source, trail_.oldest_segment().origin, setup_.capture_setup(capture_));
      }
      all = source->list_tables();
      source_ = std::move(source);
    });
    if (!listed) return report;
    tables_ = select_tables(all, filter_);
    report.summary = fmt::format("capture of {} from {}", counted(tables_.size(), "table"),
                                 capture_.database.url().address);
    if (!in_depth) return report;

    if (attempt(findings, [&] { filter_.require_matches(aliases_of(all)); }) && tables_.empty()) {
      findings.record(usage_error("the source has no table to replicate",
                                  "check the database in the URL, and the table patterns"));
    }
    for (const SourceTable& table : all) {
      if (table.left_out_because.empty() || !filter_.selects(table.aliases)) continue;
      findings.notice(
          fmt::format("{} is not replicated: {}", table.schema.name.to_string(), table.left_out_because),
          table.left_out_fix);
    }
    attempt(findings, [&] { source_->check(tables_, !report.is_new, findings); });
    if (!report.is_new) attempt(findings, [&] { verify_log(); });
    for (const std::string& orphan : setup_.orphaned_stages()) {
      findings.notice(
          fmt::format("stage {} is no longer in the config, but may still hold log or trail", orphan),
          fmt::format("tandem teardown {}{}", orphan, setup_.command_suffix()));
    }
    return report;
  }

  StageReport check_apply(const ApplyConfig& apply) {
    StageReport report{
        .stage = apply.name, .summary = "apply", .is_new = !setup_.stage(apply.name).identity()};
    Findings& findings = report.findings;
    attempt(findings, [&] {
      const TableFilter filter = filter_for(apply.tables);
      report.summary = "apply to " + apply.database.url().address;
      const auto target = setup_.open_target(apply, stop_);
      if (!source_) return;
      require_fit_pair(setup_, apply, *source_, *target);
      attempt(findings, [&] { filter.require_matches(aliases_of(tables_)); });
      const std::vector<SourceTable> tables = select_tables(tables_, filter);
      const size_t earlier = findings.all().size();
      target->check(tables, findings);
      // What follows reads the target's tables, which may be what is not allowed.
      if (std::any_of(findings.all().begin() + static_cast<ptrdiff_t>(earlier), findings.all().end(),
                      [](const Finding& finding) { return finding.blocks(); })) {
        return;
      }
      check_table_definitions(apply, tables, *target, findings);
      check_copy(apply, *target, findings);
    });
    return report;
  }

 private:
  void verify_log() {
    // A running capture moves on while this looks, and verifies for itself.
    if (!setup_.stage(capture_.name).is_running()) source_->verify(trail_.last_checkpoint());
  }

  void check_table_definitions(const ApplyConfig& apply, const std::vector<SourceTable>& tables,
                               Target& target, Findings& findings) {
    // While steps are left, a key may be one of the things that are still to be built.
    const bool is_building = !CopyRecords(target, setup_.stage(apply.name).id()).read_steps().empty();
    for (const SourceTable& table : tables) {
      if (!target.has_table(table.schema.name)) continue;
      attempt(findings, [&] {
        target.open_table(table.schema, table.schema.name, is_building ? Use::load : Use::apply);
      });
    }
  }

  void check_copy(const ApplyConfig& apply, Target& target, Findings& findings) {
    const Manifest stored = trail_.read_manifest().value_or(Manifest());
    std::vector<CapturedTable> captured;
    for (const SourceTable& table : tables_) {
      const CapturedTable* known = stored.find(table.schema.name);
      captured.push_back({.schema = table.schema,
                          .aliases = table.aliases,
                          .revision = known == nullptr ? 0 : known->revision});
    }
    const StageFolder folder = setup_.stage(apply.name);
    CopyGoal goal = make_copy_goal(setup_, apply, next_manifest(captured, stored), folder.recopy_requests());
    goal.origin = source_->origin();
    if (apply.start_position && !trail_.exists()) {
      throw usage_error("start_position is set, but the capture was not holding the log at that position",
                        fmt::format("run `tandem prepare {}` before loading the target", capture_.name));
    }
    const StoredCopies copies = CopyRecords(target, folder.id()).read_copies();
    const CopyPlan plan = plan_copy(goal, copies, target.read_position(), target);

    for (const CapturedTable& table : goal.tables) {
      const TableName& name = table.schema.name;
      const auto copy = copies.direct.find(name);
      const bool was_dropped = copy != copies.direct.end() && copy->second.loaded && !target.has_table(name);
      if (was_dropped && !goal.requested.contains(name)) findings.record(missing_table_error(name));
    }

    std::vector<std::string> names;
    for (const TableName& table : plan.missing) names.push_back(table.to_string());
    if (!names.empty()) {
      target.check_roles(source_->check_schema(), findings);
      findings.will_install(
          fmt::format("{} that the target lacks, with indexes and the rest of the schema: {}",
                      counted(names.size(), "table"), name_some(names)));
    }
    names.clear();
    for (const TableCopy& copy : plan.begun) {
      if (!copy.loaded && target.has_table(copy.name) && target.has_rows(copy.name)) {
        names.push_back(copy.name.to_string());
      }
    }
    if (!names.empty()) findings.will_install("a new copy, which replaces the rows of " + name_some(names));
  }

  const Setup& setup_;
  const CaptureConfig& capture_;
  Trail trail_;
  std::stop_token stop_;
  TableFilter filter_;
  std::unique_ptr<Source> source_;
  std::vector<SourceTable> tables_;
};

}  // namespace

std::vector<StageReport> check_setup(const Setup& setup, const std::vector<std::string>& stages,
                                     const std::stop_token& stop) {
  const auto is_wanted = [&](const std::string& name) { return std::ranges::count(stages, name) > 0; };
  std::vector<StageReport> reports;
  for (const CaptureConfig& capture : setup.config().captures) {
    const std::vector<std::string> consumers = setup.config().consumers_of(capture.name);
    if (!is_wanted(capture.name) && std::ranges::none_of(consumers, is_wanted)) continue;
    Preflight preflight(setup, capture, stop);
    StageReport report = preflight.check_capture(is_wanted(capture.name));
    if (is_wanted(capture.name)) reports.push_back(std::move(report));
    for (const std::string& consumer : consumers) {
      if (is_wanted(consumer)) reports.push_back(preflight.check_apply(setup.config().apply(consumer)));
    }
  }
  return reports;
}

}  // namespace tandem
