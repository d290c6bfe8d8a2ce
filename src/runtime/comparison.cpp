#include "runtime/comparison.h"

#include <algorithm>

#include <utility>
#include "base/process.h"
#include "base/text.h"
#include "capture/table_selection.h"
#include "config/topology.h"
#include "runtime/conflict_rules.h"
#include "runtime/engines.h"

namespace tandem {
namespace {

constexpr int most_tries = 3;

bool has_null_in(Viewer& viewer, const TableSchema& table, const std::vector<size_t>& columns) {
  const auto is_null = [&](size_t column) { return enquote(table.columns[column].name, '"') + " IS NULL"; };
  bool found = false;
  viewer.begin();
  viewer.read(table, {.where = join(columns, " OR ", is_null)}, [&](Row) { found = true; });
  viewer.end();
  return found;
}

std::vector<std::string> identifying_names(const TablePair& table) {
  std::vector<std::string> names;
  for (const size_t column : table.identifying()) names.push_back(table.schema().columns[column].name);
  return names;
}

}  // namespace

bool shares_target_with_strangers(const Config& config, const ApplyConfig& apply) {
  const Topology topology(config);
  return std::ranges::any_of(topology.feeders_of(apply.database.name), [&](const ApplyConfig* feeder) {
    return !topology.joins(topology.source_of(*feeder), topology.source_of(apply)) &&
           !topology.joins(topology.source_of(apply), topology.source_of(*feeder));
  });
}

Comparison::Comparison(const DatabaseUrl& source, const DatabaseUrl& target, CompareOptions options,
                       Clock& clock, std::stop_token stop)
    : urls_{source, target}, options_(std::move(options)), clock_(clock), stop_(std::move(stop)) {
  connect();
  choose_tables();
}

Comparison::Comparison(const Setup& setup, const ApplyConfig& apply, CompareOptions options, Clock& clock,
                       std::stop_token stop)
    : urls_{setup.config().capture(apply.trail).database.url(), apply.database.url()},
      setup_(&setup),
      apply_(&apply),
      options_(std::move(options)),
      clock_(clock),
      stop_(std::move(stop)) {
  if (!setup.stage(apply.name).identity() || !setup.trail(apply.trail).manifest_digest()) {
    throw usage_error(fmt::format("{} has not run yet", apply.name), "run it, or compare the two URLs");
  }
  connect();
  fence_.emplace(setup, apply, viewers(), clock_, stop_);
  choose_tables();
}

void Comparison::connect() {
  if (urls_.source.engine != urls_.target.engine) {
    throw usage_error(fmt::format("comparing {} with {} is not supported by this version of Tandem",
                                  urls_.source.engine, urls_.target.engine),
                      "use the same engine on both sides");
  }
  for (const Side side : both_sides) viewers_[side] = engine_for(urls_[side]).open_viewer(urls_[side], stop_);
}

TableSchema Comparison::narrowed(TableSchema schema) const {
  if (!options_.key.empty()) {
    schema.key = schema.columns_named(options_.key, "--key");
    schema.key_is_substitute = true;
  }
  if ((options_.rows.from || options_.rows.before) && !schema.integer_key()) {
    throw usage_error(fmt::format("{} has no integer key, so it has no key range", schema.name.to_string()),
                      "use --where, or leave the table out");
  }
  if (options_.columns.empty()) return schema;
  const std::vector<size_t> listed = schema.columns_named(options_.columns, "--columns");
  TableSchema kept = schema;
  kept.columns.clear();
  kept.key.clear();
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    const bool in_key = std::ranges::count(schema.key, column) > 0;
    if (in_key) kept.key.push_back(kept.columns.size());
    if (in_key || std::ranges::count(listed, column) > 0) kept.columns.push_back(schema.columns[column]);
  }
  return kept;
}

void Comparison::choose_tables() {
  std::vector<SourceTable> candidates = viewers_.source->list_tables();
  std::optional<ConflictRules> rules;
  if (apply_ != nullptr) {
    rules.emplace(setup_->config(), *apply_);
    const CaptureConfig& capture = setup_->config().capture(apply_->trail);
    candidates =
        select_tables(select_tables(candidates, filter_for(capture.tables)), filter_for(apply_->tables));
    const LoggingPlan plan = logging_plan(setup_->config(), capture);
    for (SourceTable& table : candidates) plan.shape(table);
  }
  const TableFilter filter = filter_for(options_.tables);
  std::vector<TableAliases> aliases;
  for (SourceTable& table : candidates) {
    aliases.push_back(table.aliases);
    if (!filter.selects(table.aliases)) continue;
    if (!table.left_out_because.empty()) {
      notes_.push_back(
          fmt::format("{} is not compared: {}", table.schema.name.to_string(), table.left_out_because));
      continue;
    }
    if (table.schema.key.empty() && !table.loose_key.empty() &&
        !has_null_in(*viewers_.source, table.schema, table.loose_key)) {
      table.schema.key = table.loose_key;
      table.schema.key_is_substitute = true;
    }
    Table& chosen = tables_[table.schema.name] = {narrowed(table.schema)};
    if (!rules || chosen.schema.key.empty()) continue;
    for (const ConflictRule& rule : rules->of(table.aliases)) {
      std::ranges::copy_if(rule.ignored, std::back_inserter(chosen.ignored), [&](const std::string& name) {
        return chosen.schema.find_column(name).has_value();
      });
    }
  }
  if (apply_ == nullptr) {
    const std::vector<SourceTable> on_target = viewers_.target->list_tables();
    choose_extra_tables(candidates, select_tables(on_target, filter));
    for (const SourceTable& table : on_target) aliases.push_back(table.aliases);
  }
  filter.require_matches(aliases);
  if (tables_.empty()) {
    throw usage_error("there is no table to compare", "check the databases, and the table patterns");
  }
}

void Comparison::choose_extra_tables(const std::vector<SourceTable>& on_source,
                                     const std::vector<SourceTable>& on_target) {
  std::set<std::string> known;
  for (const SourceTable& table : on_source) known.insert(table.schema.name.to_string());
  for (const SourceTable& table : on_target) {
    // A partition counts as part of a table that the source has whole.
    const auto is_known = [&](const std::string& name) { return known.contains(name); };
    if (std::ranges::any_of(table.aliases.qualified, is_known)) continue;
    tables_[table.schema.name] = {.schema = table.schema, .is_on_source = false};
  }
}

std::vector<TableReport> Comparison::blank_reports() const {
  std::vector<TableReport> reports;
  reports.reserve(tables_.size());
  for (const auto& [name, table] : tables_) reports.push_back({name});
  return reports;
}

uint64_t Comparison::estimate_rows(const std::vector<TableReport>& reports) {
  uint64_t rows = 0;
  for (const TableReport& report : reports) {
    const Table& table = tables_.at(report.table);
    if (report.is_finished || !table.is_on_source) continue;
    const uint64_t all = viewers_.source->estimate_rows(table.schema);
    rows += all - std::min(all, report.rows);
  }
  return rows;
}

uint64_t Comparison::digest() const {
  std::string inputs;
  put_strings(inputs, {urls_.source.address, urls_.target.address, apply_ == nullptr ? "" : apply_->name,
                       options_.rows.where});
  for (const auto& bound : {options_.rows.from, options_.rows.before}) {
    put_string(inputs, bound ? std::to_string(*bound) : "");
  }
  for (const auto& [name, table] : tables_) table.schema.encode(inputs);
  return checksum(inputs);
}

void Comparison::compare(const Table& table, Comparer& comparer, TableReport& report,
                         const Listener& listener) {
  if (!table.is_on_source) {
    report.extra = comparer.count_rows(Side::target, table.schema);
    report.problem = "the source has no such table, or has it in partitions";
    return;
  }
  std::optional<TableSchema> on_target;
  try {
    on_target = viewers_.target->match(table.schema);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("on the target: {}", error.what()), error.fix());
  }
  if (!on_target) {
    report.rows = report.missing = comparer.count_rows(Side::source, table.schema);
    report.problem = "the target has no such table";
    return;
  }
  // A row would count as missing from one partition and extra in another. A plain table takes any.
  const std::string bound = viewers_.target->partition_bound(*on_target);
  if (!bound.empty() && bound != viewers_.source->partition_bound(table.schema)) {
    throw operator_error("on the target it is a partition with other bounds", "partition both sides alike");
  }
  const TablePair pair({table.schema, *on_target}, table.schema.columns_named(table.ignored, "ignore"));
  report.identifying = identifying_names(pair);
  while (!report.is_finished) {
    comparer.compare_next_part(pair, report);
    if (listener.on_part_done) listener.on_part_done();
  }
}

void Comparison::run_with(std::vector<TableReport>& reports, Corrections* corrections,
                          const Listener& listener) {
  PlainAligner as_they_are(viewers());
  const CompareSettings settings{
      .rows = options_.rows,
      .hashes_in_servers = options_.hashes_in_servers
                               ? *options_.hashes_in_servers
                               : viewers_.source->is_far() || viewers_.target->is_far(),
      .bytes_per_second = options_.bytes_per_second,
      .scratch_directory = setup_ != nullptr ? setup_->config().state_directory
                                             : environment_variable("TMPDIR").value_or("/tmp"),
      .settle = {options_.patience, options_.most_findings, corrections,
                 apply_ != nullptr && shares_target_with_strangers(setup_->config(), *apply_)},
      .part_rows = options_.part_rows,
      .on_rows = listener.on_rows};
  Comparer comparer(viewers(), fence_ ? static_cast<Aligner&>(*fence_) : as_they_are, settings, clock_,
                    stop_);
  for (TableReport& report : reports) {
    for (int tries = 1; !report.is_finished && !report.has_failed; ++tries) {
      try {
        compare(tables_.at(report.table), comparer, report, listener);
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
  if (repair == RepairMode::none) return run_with(reports, nullptr, listener);
  if (repair == RepairMode::show) {
    bool has_opened = false;
    ShownCorrections shown(*viewers_.target, [&](const std::string& statement) {
      if (!std::exchange(has_opened, true)) listener.on_statement(viewers_.target->script_opening());
      listener.on_statement(statement);
    });
    run_with(reports, &shown, listener);
    if (has_opened) listener.on_statement("COMMIT;");
    for (TableReport& report : reports) report.repaired = 0;
    return;
  }
  if (fence_) {
    const auto target = setup_->open_target(*apply_, stop_);
    TargetCorrections corrections(*target, [&] { fence_->begin_writing(*target); });
    return run_with(reports, &corrections, listener);
  }
  const auto target = engine_for(urls_.target).open_target(urls_.target, {}, stop_);
  TargetCorrections corrections(*target, [&] { target->begin_as_user(); });
  run_with(reports, &corrections, listener);
}

}  // namespace tandem
