#include "runtime/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/setup/engines.h"

namespace tandem {
namespace {

constexpr int most_tries = 3;

// Large objects are reported as rows of this table.
const TableName large_objects_table{"pg_catalog", "pg_largeobject"};

const ValidateConfig& require_has_run(const Setup* setup, const ValidateConfig& subject) {
  if (subject.apply.empty()) return subject;
  const ApplyConfig& apply = setup->config().apply(subject.apply);
  if (setup->stage(apply.name).identity() && setup->trail(apply.trail).manifest_digest()) return subject;
  const std::string& idle = setup->stage(apply.name).identity() ? apply.trail : apply.name;
  throw usage_error(fmt::format("{} has not run yet", idle), "run it, or compare the two URLs");
}

ChoiceSettings narrowed(ChoiceSettings settings, const CompareOptions& options) {
  settings.filters.push_back(filter_for(options.tables));
  settings.rules.insert(settings.rules.begin(),
                        {.map = {"*"}, .key = options.key, .where = {options.rows.where}});
  settings.columns = options.columns;
  if (!options.takes_unlogged) settings.takes_unlogged = nullptr;
  return settings;
}

// A finding keeps only a digest of a large key, so such a row must be found by a scan, like a keyless one.
Suspect suspect_for(const TablePair& table, const RowFinding& finding) {
  const auto is_cut_short = [](const Value& value) { return value.form() == Value::Form::digest; };
  const bool has_key = table.has_key() && std::ranges::none_of(finding.identity.view(), is_cut_short);
  return {finding.id, has_key ? finding.identity : OwnedRow()};
}

// Empty if the target should have the table by now.
std::string why_not_yet_there(ShapedTable table, SnapshotAligner& aligner) {
  const TablePair pair(std::move(table.schemas), std::move(table.terms));
  const OpenViews views(aligner, false, [] {});
  return aligner.in_flight_rows({&pair}).front().everything_because;
}

}  // namespace

Comparison::Comparison(const Setup* setup, const ValidateConfig& subject, CompareOptions options,
                       Clock& clock, std::stop_token stop)
    : options_(std::move(options)),
      clock_(clock),
      stop_(std::move(stop)),
      checker_(setup, require_has_run(setup, subject), clock_, stop_),
      settings_(narrowed(checker_.choice_settings(true), options_)),
      choice_(checker_.viewers(), settings_) {
  const std::vector<SourceTable> extra =
      setup == nullptr ? choice_.extra_tables() : std::vector<SourceTable>();
  for (const SourceTable& table : extra) extra_[table.schema.name] = table.schema;
  choice_.require_sense(extra);
  const bool is_whole = filter_for(options_.tables).selects_everything() && options_.columns.empty() &&
                        options_.key.empty() && options_.rows.where.empty() && !options_.rows.from &&
                        !options_.rows.before;
  has_large_objects_ = is_whole && options_.takes_unlogged && checker_.has_large_objects();
  for (const auto& [name, table] : choice_.tables()) {
    if ((options_.rows.from || options_.rows.before) && !choice_.shape(name).schemas.source.integer_key()) {
      throw usage_error(fmt::format("{} has no integer key, so it has no key range", name.to_string()),
                        "use --where, or leave the table out");
    }
  }
}

void Comparison::require_possible(const Setup* setup, const ValidateConfig& subject,
                                  const std::stop_token& stop) {
  const Checker checker(setup, require_has_run(setup, subject), system_clock(), stop);
}

std::vector<TableReport> Comparison::blank_reports() const {
  std::vector<TableReport> reports;
  reports.reserve(choice_.tables().size() + extra_.size());
  for (const auto& [name, table] : choice_.tables()) reports.push_back({name});
  for (const auto& [name, table] : extra_) reports.push_back({name});
  if (has_large_objects_) reports.push_back({large_objects_table, {"oid"}});
  std::ranges::sort(reports, {}, &TableReport::table);
  return reports;
}

bool Comparison::is_unlogged(const TableName& table) const {
  return table == large_objects_table ||
         (choice_.tables().contains(table) && choice_.tables().at(table).unlogged_rows);
}

uint64_t Comparison::estimate_rows(const std::vector<TableReport>& reports) {
  uint64_t rows = 0;
  for (const TableReport& report : reports) {
    if (report.is_finished || !choice_.tables().contains(report.table)) continue;
    const uint64_t all = checker_.viewers().source->estimate_rows(choice_.tables().at(report.table).schema);
    rows += all - std::min(all, report.rows);
  }
  return rows;
}

uint64_t Comparison::digest() const {
  const ValidateConfig& subject = checker_.subject();
  std::string inputs;
  put_strings(inputs, {subject.source.url().address, subject.target.url().address, subject.name});
  for (const auto& bound : {options_.rows.from, options_.rows.before}) {
    put_string(inputs, bound ? std::to_string(*bound) : "");
  }
  for (const auto& [name, table] : choice_.tables()) {
    const ShapedTable shaped = choice_.shape(name);
    put_strings(inputs, shaped.terms.ignored);
    for (const Side side : both_sides) {
      shaped.schemas[side].encode(inputs);
      put_string(inputs, shaped.terms.where[side]);
    }
  }
  for (const auto& [name, table] : extra_) table.encode(inputs);
  if (has_large_objects_) inputs += large_objects_table.name;
  return checksum(inputs);
}

void Comparison::compare(HashDiff& hash_diff, Comparer& comparer, TableReport& report,
                         const Listener& listener) {
  if (const auto extra = extra_.find(report.table); extra != extra_.end()) {
    report.extra = hash_diff.count_rows(Side::target, extra->second);
    report.problem = "the source has no such table";
    return;
  }
  std::optional<TablePair> pair = choice_.pair_up(report.table);
  std::string delay;
  if (!pair && checker_.aligner().is_exact() && !is_unlogged(report.table)) {
    delay = why_not_yet_there(choice_.shape(report.table), checker_.aligner());
    pair = choice_.pair_up(report.table);
  }
  if (!pair) {
    report.rows = hash_diff.count_rows(Side::source, choice_.tables().at(report.table).schema);
    (delay.empty() ? report.missing : report.undecided) = report.rows;
    report.why_undecided = delay;
    report.is_stalled = !delay.empty();
    report.problem = delay.empty() ? "the target has no such table" : "the target has yet to get this table";
    return;
  }
  report.identifying = pair->identifying_names();
  while (!report.is_finished) {
    comparer.compare_next_part(*pair, report);
    if (listener.on_part_done) listener.on_part_done();
  }
}

void Comparison::compare_large_objects(TableReport& report, bool repairs) {
  report = {report.table, report.identifying};
  const auto judge = [&](const LargeObjectPair& pair) {
    if (pair.is_on_source) ++report.rows;
    if (pair.is_equal) return repairs;
    RowFinding finding{.verdict = pair.is_on_source ? RowVerdict::missing : RowVerdict::extra, .id = pair.id};
    if (pair.is_on_source && pair.is_on_target) finding = {.columns = {"data"}, .id = pair.id};
    finding.identity.add({Value::Form::integer, std::to_string(pair.id)});
    report.add(std::move(finding), options_.most_findings);
    return repairs;
  };
  const DatabaseUrl& source = checker_.subject().source.url();
  engine_for(source).match_large_objects(source, checker_.subject().target.url(), judge, stop_);
  if (!repairs || report.faults() == 0) return;
  TableReport again = {report.table, report.identifying};
  compare_large_objects(again, false);
  report.repaired = report.faults() - std::min(report.faults(), again.faults());
}

void Comparison::run_with(std::vector<TableReport>& reports, RepairMode repair, Corrections* corrections,
                          const Listener& listener) {
  HashDiffSettings diff_settings =
      checker_.hash_diff_settings(checker_.viewers(), options_.hashes_in_servers);
  diff_settings.bytes_per_second = options_.bytes_per_second;
  diff_settings.on_rows = listener.on_rows;
  HashDiff hash_diff(checker_.viewers(), diff_settings, clock_, stop_);
  Comparer comparer(hash_diff, checker_.aligner(),
                    {options_.rows, {options_.most_findings, corrections}, options_.part_rows}, clock_,
                    stop_);
  PlainAligner as_they_stand(checker_.viewers(), clock_);
  TargetCorrections unfenced = checker_.unfenced_corrections();
  Comparer of_unlogged(hash_diff, as_they_stand,
                       {options_.rows,
                        {options_.most_findings, repair == RepairMode::write ? &unfenced : corrections},
                        options_.part_rows},
                       clock_, stop_);
  for (TableReport& report : reports) {
    for (int tries = 1; !report.is_finished && !report.has_failed; ++tries) {
      try {
        if (report.table == large_objects_table) {
          compare_large_objects(report, repair == RepairMode::write);
        } else {
          compare(hash_diff, is_unlogged(report.table) ? of_unlogged : comparer, report, listener);
        }
        report.is_finished = true;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::transient && tries < most_tries) {
          clock_.sleep(200ms, stop_);
        } else {
          report.problem = "could not be compared: " + error.cause_and_fix();
          report.has_failed = true;
        }
      }
    }
  }
}

void Comparison::run(std::vector<TableReport>& reports, RepairMode repair, const Listener& listener) {
  if (repair == RepairMode::none) return run_with(reports, repair, nullptr, listener);
  if (repair == RepairMode::write) {
    TargetCorrections corrections = checker_.corrections();
    run_with(reports, repair, &corrections, listener);
    // A constraint may read another table that has only now been repaired, so retry the refused tables.
    const auto is_refused = [](const TableReport& report) {
      return report.problem.starts_with("could not be repaired");
    };
    const bool has_repaired =
        std::ranges::any_of(reports, [](const TableReport& report) { return report.repaired > 0; });
    if (!has_repaired || std::ranges::none_of(reports, is_refused)) return;
    for (TableReport& report : reports) {
      if (is_refused(report) && report.repaired == 0) report = {report.table};
    }
    return run_with(reports, repair, &corrections, {});
  }
  const Viewer& target = *checker_.viewers().target;
  bool has_opened = false;
  ShownCorrections shown(target, checker_.unfenced_corrections(), [&](const std::string& statement) {
    if (!std::exchange(has_opened, true)) listener.on_statement(target.script_opening());
    listener.on_statement(statement);
  });
  run_with(reports, repair, &shown, listener);
  if (has_opened) listener.on_statement(target.script_closing());
}

TablePair Comparison::required_pair(const TableName& table) const {
  std::optional<TablePair> pair = choice_.tables().contains(table) ? choice_.pair_up(table) : std::nullopt;
  if (!pair) throw operator_error(fmt::format("{} is not on both sides", table.to_string()));
  return std::move(*pair);
}

Comparison::RowOnBothSides Comparison::look_at(const TableName& table, const RowFinding& finding) {
  const TablePair pair = required_pair(table);
  RowOnBothSides found{.schemas = {pair.schema(Side::source), pair.schema(Side::target)}};
  const SuspectReader reader(checker_.viewers(), pair, {});
  BySide<std::vector<uint64_t>> hashes;
  for (const Side side : both_sides) {
    const OpenView view(*checker_.viewers()[side]);
    reader.read(side, {suspect_for(pair, finding)}, [&](uint64_t /*id*/, Row row) {
      found.rows[side] = OwnedRow::summary_of(row);
      ++found.counts[side];
      hashes[side] = hash_values(pair, row);
    });
  }
  if (hashes.source.empty() || hashes.target.empty()) return found;
  std::ranges::copy_if(pair.compared(), std::back_inserter(found.differing),
                       [&](size_t column) { return hashes.source[column] != hashes.target[column]; });
  return found;
}

TableReport Comparison::repair(const TableName& table, const std::vector<RowFinding>& findings) {
  const TablePair pair = required_pair(table);
  TableReport report{.table = table, .identifying = pair.identifying_names(), .rows = findings.size()};
  std::vector<Suspect> suspects;
  for (const RowFinding& finding : findings) suspects.push_back(suspect_for(pair, finding));
  TargetCorrections corrections = checker_.corrections();
  settle({{{checker_.viewers(), pair, {}}, std::move(suspects), &report}}, checker_.aligner(),
         {findings.size(), &corrections}, clock_, stop_);
  report.is_finished = true;
  return report;
}

}  // namespace tandem
