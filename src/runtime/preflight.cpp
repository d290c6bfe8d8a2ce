#include "runtime/preflight.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "capture/table_selection.h"
#include "config/topology.h"
#include "runtime/apply_goal.h"
#include "runtime/conflict_rules.h"
#include "runtime/neighbours.h"
#include "runtime/sequences.h"
#include "runtime/validate_check.h"
#include "runtime/writers_check.h"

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

// One capture's source, as its applies need it too.
class Preflight {
 public:
  Preflight(const Setup& setup, const CaptureConfig& capture, std::stop_token stop)
      : setup_(setup), capture_(capture), trail_(setup.trail(capture.name)), stop_(std::move(stop)) {}

  void list_tables() {
    report_ = {.stage = capture_.name, .summary = "capture", .is_new = !trail_.exists()};
    attempt(report_.findings, [&] {
      filter_ = filter_for(capture_.tables);
      plan_ = logging_plan(setup_.config(), capture_);
      report_.summary = "capture from " + capture_.database.url().address;
      auto source = setup_.open_source(capture_, capture_.name, stop_);
      if (!report_.is_new) {
        require_same_origin(*source, trail_.oldest_segment().origin, setup_.capture_setup(capture_));
      }
      all_ = source->list_tables();
      if (setup_.config().applies.size() > 1) site_.sequences = source->list_key_sequences();
      unshaped_ = tables_ = select_tables(all_, filter_);
      for (SourceTable& table : tables_) plan_.shape(table);
      site_.tables = tables_;
      source_ = std::move(source);
    });
  }

  // Takes in the tables that `apply` will copy here from `upstream`. Returns whether there were new ones.
  bool expect_tables(const Preflight& upstream, const ApplyConfig& apply) {
    const size_t before = all_.size();
    attempt(report_.findings, [&] {
      for (SourceTable table : select_tables(upstream.unshaped_, filter_for(apply.tables))) {
        const TableName name = table.schema.name;
        if (std::ranges::any_of(all_, [&](const SourceTable& known) { return known.schema.name == name; })) {
          continue;
        }
        all_.push_back(table);
        if (!filter_.selects(table.aliases)) continue;
        unshaped_.push_back(table);
        plan_.shape(table);
        site_.tables.push_back(table);
        std::ranges::copy_if(upstream.site_.sequences, std::back_inserter(site_.sequences),
                             [&](const KeySequence& sequence) { return sequence.table == name; });
      }
    });
    return all_.size() != before;
  }

  const CapturedSite* site() const { return source_ ? &site_ : nullptr; }

  // `is_complete` is false if an apply may bring tables that could not be listed.
  StageReport check_capture(bool is_complete) {
    StageReport report = report_;
    Findings& findings = report.findings;
    if (!source_) return report;
    report.summary = fmt::format("capture of {} from {}", counted(site_.tables.size(), "table"),
                                 capture_.database.url().address);
    const auto require_matches = [&] {
      filter_.require_matches(aliases_of(all_));
      if (site_.tables.empty()) {
        throw usage_error("the source has no table to replicate",
                          "check the database in the URL, and the table patterns");
      }
      if (capture_.sequences) sequences_of(capture_).require_matches(source_->list_sequences());
      for (const LoggingRule& rule : capture_.logging) {
        TableFilter({rule.table}, {}).require_matches(aliases_of(site_.tables));
      }
    };
    if (is_complete) attempt(findings, require_matches);
    if (capture_.database.interleaving) attempt(findings, [&] { source_->interleave({}, {}); });
    check_logging(capture_, site_, findings);
    for (const SourceTable& table : all_) {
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

  StageReport check_apply(const ApplyConfig& apply, const CapturedSites& sites, bool is_complete) {
    StageReport report{
        .stage = apply.name, .summary = "apply", .is_new = !setup_.stage(apply.name).identity()};
    Findings& findings = report.findings;
    attempt(findings, [&] {
      const TableFilter filter = filter_for(apply.tables);
      report.summary = "apply to " + apply.database.url().address;
      const auto target = setup_.open_target(apply, stop_);
      if (!source_) return;
      require_fit_pair(setup_, apply, *source_, *target);
      attempt(findings, [&] {
        if (is_complete) filter.require_matches(aliases_of(site_.tables));
        if (is_complete && apply.sequences) sequences_of(apply).require_matches(source_->list_sequences());
        for (const ConflictRule& rule : apply.conflicts) {
          if (is_complete) {
            TableFilter({rule.table}, {}).require_matches(aliases_of(select_tables(site_.tables, filter)));
          }
        }
        check_conflict_rules(setup_.config(), apply, site_, findings);
        check_routes(setup_.config(), apply, sites, findings);
      });
      const std::vector<SourceTable> tables = select_tables(tables_, filter);
      const size_t earlier = findings.all().size();
      target->check(tables, findings);
      // What follows reads the target's tables, which may be what is not allowed.
      if (std::any_of(findings.all().begin() + static_cast<ptrdiff_t>(earlier), findings.all().end(),
                      [](const Finding& finding) { return finding.blocks(); })) {
        return;
      }
      const std::vector<SourceTable> steady = steady_tables(apply, *target);
      check_table_definitions(apply, select_tables(steady, filter), *target, findings);
      check_sequences(setup_, apply, *source_, *target, findings);
      // Until another apply has created them, the target may lack tables that this one only follows.
      const bool follows_another =
          apply.copy == CopyMode::none && !copiers_into(setup_.config(), apply.database.name).empty();
      const auto is_missing = [&](const SourceTable& table) { return !target->has_table(table.schema.name); };
      if (!follows_another || std::ranges::none_of(tables, is_missing)) {
        check_copy(apply, steady, *target, findings);
      }
    });
    return report;
  }

 private:
  void verify_log() {
    // A running capture moves on while this looks, and verifies for itself.
    if (!setup_.stage(capture_.name).is_running()) source_->verify(trail_.last_checkpoint());
  }

  // Those whose definitions the target should have by now, since no schema change of theirs can be on its
  // way.
  std::vector<SourceTable> steady_tables(const ApplyConfig& apply, Target& target) const {
    const StoredCopies copies = CopyRecords(target, setup_.stage(apply.name).id()).read_copies();
    if (!copies.trail_id || !trail_.exists() || copies.trail_id != trail_.oldest_segment().trail_id) {
      return tables_;
    }
    const Manifest manifest = trail_.read_manifest().value_or(Manifest());
    const std::optional<Position> position = target.read_position();
    std::vector<SourceTable> tables = tables_;
    std::erase_if(tables, [&](const SourceTable& table) {
      const auto copy = copies.direct.find(table.schema.name);
      const CapturedTable* known = manifest.find(table.schema.name);
      const bool is_recent = known == nullptr || position < known->as_of;
      if (copy == copies.direct.end()) {
        const auto is_its_copy = [&](const auto& renamed) {
          return table.schema.id != 0 && renamed.second.table_id == table.schema.id;
        };
        return (is_recent && apply.copy == CopyMode::none && apply.ddl != DdlPolicy::ignore) ||
               std::ranges::any_of(copies.direct, is_its_copy);
      }
      return is_recent || known->schema != table.schema || !copy->second.is_live() ||
             copy->second.revision != known->revision || Topology(setup_.config()).is_in_loop(apply);
    });
    return tables;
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

  void check_copy(const ApplyConfig& apply, const std::vector<SourceTable>& tables, Target& target,
                  Findings& findings) {
    const Manifest stored = trail_.read_manifest().value_or(Manifest());
    Manifest captured;
    for (const SourceTable& table : tables) {
      const CapturedTable* known = stored.find(table.schema.name);
      captured.tables.push_back(
          known != nullptr ? *known : CapturedTable{table.schema, table.aliases, random_number()});
    }
    const StageFolder folder = setup_.stage(apply.name);
    CopyGoal goal = make_copy_goal(setup_, apply, captured, folder.recopy_requests());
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
  LoggingPlan plan_;
  StageReport report_;
  std::unique_ptr<Source> source_;
  // The selected tables that the source has now.
  std::vector<SourceTable> tables_;
  // These include the tables that are still to be copied there.
  std::vector<SourceTable> all_;
  std::vector<SourceTable> unshaped_;
  CapturedSite site_;
};

struct Survey {
  CapturedSites sites;
  // The captures to whose databases an apply may bring tables that could not be listed.
  std::set<std::string> incomplete;
};

Survey survey(const Config& config, std::map<std::string, Preflight>& sources) {
  std::set<std::string> incomplete;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (auto& [name, source] : sources) {
      for (const ApplyConfig* copier : copiers_into(config, config.capture(name).database.name)) {
        const auto upstream = sources.find(copier->trail);
        const bool is_listed = upstream != sources.end() && upstream->second.site() != nullptr;
        if (is_listed && source.site() != nullptr && source.expect_tables(upstream->second, *copier)) {
          has_grown = true;
        }
        if ((!is_listed || incomplete.contains(copier->trail)) && incomplete.insert(name).second) {
          has_grown = true;
        }
      }
    }
  }
  CapturedSites sites;
  for (const auto& [name, source] : sources) {
    if (source.site() != nullptr) sites[name] = *source.site();
  }

  return {sites, incomplete};
}

}  // namespace

void require_sound_routes(const Setup& setup, const ApplyConfig& apply, const std::stop_token& stop) {
  std::map<std::string, Preflight> sources;
  for (const CaptureConfig& capture : setup.config().captures) {
    sources.try_emplace(capture.name, setup, capture, stop).first->second.list_tables();
  }
  const CapturedSites sites = survey(setup.config(), sources).sites;
  if (!sites.contains(apply.trail)) throw transient_error("the source cannot be examined for its new tables");
  Findings findings;
  check_conflict_rules(setup.config(), apply, sites.at(apply.trail), findings);
  check_routes(setup.config(), apply, sites, findings);
  for (const Finding& finding : findings.all()) {
    if (finding.blocks()) throw usage_error(finding.what, finding.fix);
  }
}

std::vector<StageReport> check_setup(const Setup& setup, const std::vector<std::string>& stages,
                                     const std::stop_token& stop) {
  const auto is_wanted = [&](const std::string& name) { return std::ranges::count(stages, name) > 0; };
  const Config& config = setup.config();
  std::map<std::string, Preflight> sources;
  for (const CaptureConfig& capture : config.captures) {
    if (!is_wanted(capture.name) && std::ranges::none_of(config.consumers_of(capture.name), is_wanted)) {
      continue;
    }
    sources.try_emplace(capture.name, setup, capture, stop).first->second.list_tables();
  }
  const auto [sites, incomplete] = survey(config, sources);

  std::vector<StageReport> reports;
  for (const CaptureConfig& capture : config.captures) {
    const bool is_complete = !incomplete.contains(capture.name);
    if (is_wanted(capture.name)) reports.push_back(sources.at(capture.name).check_capture(is_complete));
    for (const std::string& consumer : config.consumers_of(capture.name)) {
      if (is_wanted(consumer)) {
        reports.push_back(sources.at(capture.name).check_apply(config.apply(consumer), sites, is_complete));
      }
    }
  }
  for (const ValidateConfig& validation : config.validations) {
    if (is_wanted(validation.name)) reports.push_back(check_validation(setup, validation, stop));
  }
  return reports;
}

}  // namespace tandem
