#include "runtime/preflight.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "capture/table_selection.h"
#include "config/topology.h"
#include "runtime/apply_check.h"
#include "runtime/apply_goal.h"
#include "runtime/conflict_rules.h"
#include "runtime/crossing_check.h"
#include "runtime/link_check.h"
#include "runtime/neighbours.h"
#include "runtime/rules_check.h"
#include "runtime/sequences.h"
#include "runtime/stage_rules.h"
#include "runtime/subscribers.h"
#include "runtime/takeover.h"
#include "runtime/validate_check.h"
#include "runtime/writers_check.h"

namespace tandem {
namespace {

using Naming = BoundRules::Naming;

// One capture's source, as its applies need it too.
class Preflight {
 public:
  Preflight(const Setup& setup, const CaptureConfig& capture, std::stop_token stop)
      : setup_(setup), capture_(capture), trail_(setup.trail(capture.name)), stop_(std::move(stop)) {}

  void list_tables(Reach reach = Reach::along_routes) {
    report_ = {.stage = capture_.name, .summary = "capture", .is_new = !trail_.exists()};
    attempt(report_.findings, [&] { trail_.keys().id_for_writing(); });
    if (capture_.receive) return list_received_tables(reach);
    attempt(report_.findings, [&] {
      filter_ = filter_for(capture_.tables);
      const SendConfig* mirror = setup_.config().find_mirror(capture_.name);
      if (mirror != nullptr && report_.is_new) inherited_renames_ = renames_in_kafka(*mirror, stop_);
      rules_ = rules_of(setup_, capture_.name, capture_.rules, renames_of(capture_.name));
      plan_ = logging_plan(setup_, capture_);
      report_.summary = "capture from " + capture_.database.url().address;
      auto source = setup_.open_source(capture_, capture_.name, stop_);
      if (!report_.is_new) {
        require_same_origin(*source, trail_.oldest_segment().origin, setup_.capture_setup(capture_));
      }
      all_ = source->list_tables();
      if (setup_.config().applies.size() > 1) site_.sequences = source->list_key_sequences();
      unshaped_ = tables_ = select_tables(all_, filter_);
      for (SourceTable& table : tables_) plan_.shape(table);
      manifest_ = trail_.read_manifest().value_or(Manifest());
      for (const SourceTable& table : tables_) add_to_site(table);
      source_ = std::move(source);
    });
  }

  // Takes in the tables that `apply` will copy here from `upstream`. Returns whether there were new ones.
  bool expect_tables(const Preflight& upstream, const ApplyConfig& apply) {
    const size_t before = all_.size();
    attempt(report_.findings, [&] {
      const RuleSet of_apply = rules_of(setup_, apply);
      const TableFilter selection = filter_for(apply.tables);
      for (SourceTable table : upstream.unshaped_) {
        table = mapped_if_fit(upstream.rules_, table, Naming::renames);
        if (!selection.selects(table.aliases)) continue;
        table = mapped_if_fit(of_apply, table, Naming::renames);
        const TableName name = table.schema.name;
        if (std::ranges::any_of(all_, [&](const SourceTable& known) { return known.schema.name == name; })) {
          continue;
        }
        all_.push_back(table);
        if (!filter_.selects(table.aliases)) continue;
        unshaped_.push_back(table);
        plan_.shape(table);
        add_to_site(table);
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
    if (capture_.receive) {
      report.is_new = !setup_.stage(capture_.name).identity();
      attempt(findings, [&] { check_receive(setup_, capture_, findings, stop_); });
      attempt(findings, [&] { check_subscribers(is_complete && has_tables(), findings); });
    }
    if (!source_ || capture_.receive) return report;
    report.summary = fmt::format("capture of {} from {}", counted(site_.tables.size(), "table"),
                                 capture_.database.url().address);
    const auto require_matches = [&] {
      filter_.require_matches(aliases_of(all_));
      if (site_.tables.empty() && !capture_.tables.takes_none &&
          holders_of(setup_.config(), capture_.name).size() ==
              setup_.config().readers_of(capture_.name).size()) {
        throw usage_error("the source has no table to replicate",
                          "check the database in the URL, and the table patterns");
      }
      if (capture_.sequences) sequences_of(capture_).require_matches(source_->list_sequences());
      for (const LoggingRule& rule : capture_.logging) {
        if (!stored_.empty()) TableFilter({rule.table}, {}).require_matches(aliases_of(stored_));
      }
    };
    if (is_complete) attempt(findings, require_matches);
    if (capture_.database.interleaving) attempt(findings, [&] { source_->interleave({}, {}); });
    list_rules(capture_.rules, findings);
    attempt(findings, [&] { check_own_rules(is_complete, findings); });
    check_logging(capture_, {stored_}, findings);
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
    attempt(report.findings, [&] {
      report.summary = "apply to " + apply.database.url().address;
      list_rules(apply.rules, report.findings);
      const auto target = setup_.open_target(apply, stop_);
      if (capture_.receive) check_distant_source(setup_, apply, report.findings);
      if (source_) {
        check_apply_stage({setup_, apply, *source_, *target}, {tables_, site_, sites, is_complete},
                          report.findings);
      } else if (capture_.receive) {
        check_handlers(setup_, apply, *target, report.findings);
        check_reader(apply, is_complete && has_tables(), report.findings);
        if (unreached_) report.findings.record(*unreached_);
        report.findings.notice(
            "the tables can be checked against the target only while the sender is connected; `run` does so "
            "before it copies");
      }
    });
    return report;
  }

  // Of a send or a publisher.
  StageReport check_outlet(const TrailUse& stage, bool is_complete) {
    StageReport report{.stage = stage.name, .is_new = !setup_.stage(stage.name).identity()};
    Findings& findings = report.findings;
    if (const SendConfig* send = setup_.config().find_send(stage.name)) {
      report.summary = "send to " + send->link.describe();
      attempt(findings, [&] { check_send(setup_, *send, findings, stop_); });
      if (source_) attempt(findings, [&] { check_cascades(setup_, stage, all_, tables_, findings); });
    } else {
      const PublishConfig& publish = *setup_.config().find_publisher(stage.name);
      report.summary = "events to " + (publish.kafka ? publish.kafka->to_string() : "standard output");
      attempt(findings, [&] { check_publisher(setup_, publish, findings, stop_); });
      if (std::ranges::any_of(site_.tables,
                              [](const SourceTable& table) { return !table.schema.cascades.empty(); })) {
        findings.notice(
            "the source's log leaves out what foreign keys do to rows, so there are no events for that");
      }
    }
    list_rules(stage.rules, findings);
    attempt(findings, [&] { check_reader(stage, is_complete && has_tables(), findings); });
    return report;
  }

 private:
  bool has_tables() const { return source_ || (capture_.receive && !site_.tables.empty()); }

  // While the source is out of reach, the manifest has enough to check rules against.
  void list_received_tables(Reach reach) {
    report_.summary = "receive " + std::string(capture_.receive->link.kafka ? "from " : "on ") +
                      capture_.receive->link.describe();
    attempt(report_.findings, [&] { manifest_ = trail_.read_manifest().value_or(Manifest()); });
    for (const CapturedTable& table : manifest_.tables) all_.push_back({table.schema, table.aliases});
    try {
      if (reach == Reach::along_routes && trail_.manifest_digest()) {
        auto source = setup_.open_source(capture_, capture_.name, stop_);
        all_ = source->list_tables();
        source_ = std::move(source);
      }
    } catch (const Error& error) {
      // A route that is down is what `run` waits for.
      if (error.is_lasting() || setup_.stage(capture_.name).is_running()) unreached_ = error;
    }
    unshaped_ = tables_ = select_tables(all_, filter_);
    for (const SourceTable& table : tables_) add_to_site(table);
  }

  void add_to_site(const SourceTable& table) {
    stored_.push_back(table);
    site_.tables.push_back(mapped_if_fit(rules_, table, Naming::renames));
  }

  void check_own_rules(bool is_complete, Findings& findings) {
    RuledSource ruled{.tables = stored_, .is_complete = is_complete, .capture = capture_.name};
    if (rules_.has_maps()) ruled.sequences = sequence_aliases(source_->list_sequences());
    if (!report_.is_new) ruled.unsteady = tables_changed_after(trail_.head().position, manifest_, tables_);
    check_rules(setup_.config(), rules_, ruled, findings);
    std::set<TableName> names;
    for (const SourceTable& table : site_.tables) {
      if (names.insert(table.schema.name).second) continue;
      throw usage_error(fmt::format("the capture maps several tables to {}", table.schema.name.to_string()),
                        "merge them in an apply's map");
    }
    check_subscribers(is_complete, findings);
  }

  void check_subscribers(bool is_complete, Findings& findings) {
    for (const SubscriberConfig& subscriber : setup_.config().subscribers) {
      if (subscriber.trail != capture_.name) continue;
      const Subscriber stored = Subscribers(setup_).find(subscriber.name);
      check_rules_of(subscriber, stored.acknowledged.position, Renames::decode(stored.renames), is_complete,
                     findings);
    }
  }

  void check_reader(const TrailUse& stage, bool is_complete, Findings& findings) {
    const std::map<std::string, Position> cursors =
        trail_.exists() ? trail_.cursors() : std::map<std::string, Position>();
    check_rules_of(stage, cursors.contains(stage.name) ? cursors.at(stage.name) : not_logged_yet,
                   renames_of(stage.name), is_complete, findings);
  }

  Renames renames_of(const std::string& stage) const {
    const auto inherited = inherited_renames_.find(stage);
    return Renames::decode(inherited != inherited_renames_.end() ? inherited->second
                                                                 : setup_.stage(stage).read_renames());
  }

  // Once it has a trail, its tables may have been renamed in ways that it has yet to read.
  void check_rules_of(const TrailUse& stage, Position read, Renames renames, bool is_complete,
                      Findings& findings) {
    const TableFilter filter = filter_for(stage.tables);
    RuledSource ruled{
        .tables = select_tables(site_.tables, filter), .is_complete = is_complete, .capture = capture_.name};
    for (const SourceTable& table : trail_.exists() ? std::span(site_.tables) : std::span<SourceTable>()) {
      const CapturedTable* known = manifest_.find(table.schema.name);
      if (known == nullptr || known->schema.columns != table.schema.columns || read < known->as_of) {
        ruled.unsteady.insert(table.schema.name);
      }
    }
    const RuleSet rules = rules_of(setup_, capture_.name, stage.rules, std::move(renames));
    std::vector<TableAliases> names;
    for (const SourceTable& table : site_.tables) {
      names.push_back(rules.plan_for(table.schema.name, table.aliases).all_names());
    }
    if (is_complete && ruled.unsteady.empty()) filter.require_matches(names);
    check_rules(setup_.config(), rules, ruled, findings);
  }

  void verify_log() {
    // A running capture moves on while this looks, and verifies for itself. So may one on another host.
    if (!setup_.stage(capture_.name).is_running() && setup_.config().find_mirror(capture_.name) == nullptr)
      source_->verify(trail_.last_checkpoint());
  }

  const Setup& setup_;
  const CaptureConfig& capture_;
  Trail trail_;
  std::stop_token stop_;
  TableFilter filter_;
  RuleSet rules_;
  LoggingPlan plan_;
  Manifest manifest_;
  std::map<std::string, std::string> inherited_renames_;
  StageReport report_;
  std::unique_ptr<Source> source_;
  // Why the source of a received trail could not be asked.
  std::optional<Error> unreached_;
  // The selected tables that the source has now.
  std::vector<SourceTable> tables_;
  // These include the tables that are still to be copied there.
  std::vector<SourceTable> all_;
  std::vector<SourceTable> unshaped_;
  std::vector<SourceTable> stored_;
  // The same, as the trail has them.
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
  check_conflict_rules(setup.config(), apply, as_written_by(setup, apply, sites.at(apply.trail)), findings);
  check_routes(setup.config(), apply, sites, findings);
  for (const Finding& finding : findings.all()) {
    if (finding.blocks()) throw usage_error(finding.what, finding.fix);
  }
}

std::vector<StageReport> check_setup(const Setup& setup, const std::vector<std::string>& stages,
                                     const std::stop_token& stop, Reach reach) {
  const auto is_wanted = [&](const std::string& name) { return std::ranges::count(stages, name) > 0; };
  const Config& config = setup.config();
  std::map<std::string, Preflight> sources;
  for (const CaptureConfig& capture : config.captures) {
    if (!is_wanted(capture.name) && std::ranges::none_of(holders_of(config, capture.name), is_wanted)) {
      continue;
    }
    sources.try_emplace(capture.name, setup, capture, stop).first->second.list_tables(reach);
  }
  const auto [sites, incomplete] = survey(config, sources);

  std::vector<StageReport> reports;
  for (const CaptureConfig& capture : config.captures) {
    const bool is_fed_afar = !setup.read_trail_source(capture.name).value_or(TrailSource()).fed_by.empty();
    const bool is_complete = !incomplete.contains(capture.name) && !is_fed_afar;
    if (is_wanted(capture.name)) reports.push_back(sources.at(capture.name).check_capture(is_complete));
    for (const TrailUse& reader : config.readers_of(capture.name)) {
      if (!is_wanted(reader.name)) continue;
      const ApplyConfig* apply = config.find_apply(reader.name);
      Preflight& source = sources.at(capture.name);
      reports.push_back(apply != nullptr ? source.check_apply(*apply, sites, is_complete)
                                         : source.check_outlet(reader, is_complete));
    }
  }
  for (const ValidateConfig& validation : config.validations) {
    if (is_wanted(validation.name)) reports.push_back(check_validation(setup, validation, stop));
  }
  return reports;
}

void require_fit_for_first_copy(const Setup& setup, const ApplyConfig& apply, const std::stop_token& stop) {
  if (setup.open_target(apply, stop)->read_position()) return;
  for (const StageReport& report : check_setup(setup, {apply.name}, stop)) {
    for (const Finding& finding : report.findings.all()) {
      if (finding.kind == Finding::Kind::unreachable) throw transient_error(finding.what, finding.fix);
      if (finding.kind == Finding::Kind::bad_config) throw usage_error(finding.what, finding.fix);
      if (finding.blocks()) throw operator_error(finding.what, finding.fix);
    }
  }
}

}  // namespace tandem
