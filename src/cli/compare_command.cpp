#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/compare_output.h"
#include "cli/terminal.h"
#include "runtime/comparison.h"

namespace tandem::cli {
namespace {

// The reports so far, in a file, for a comparison that is started again.
class Checkpoints {
 public:
  Checkpoints(std::optional<std::string> path, uint64_t digest) : path_(std::move(path)), digest_(digest) {}

  void restore(std::vector<TableReport>& reports) const {
    const auto stored = path_ ? local_file_system().read_file(*path_) : std::nullopt;
    if (!stored || stored->empty()) return;
    ByteReader in(*stored, *path_);
    if (!stored->starts_with(heading())) {
      throw usage_error(*path_ + " is not from this comparison of these tables",
                        "remove it, or name another file");
    }
    in.bytes(heading().size());
    for (TableReport& report : reports) report = TableReport::decode(in);
    // What could not be read is tried again.
    for (TableReport& report : reports) {
      if (!report.is_finished) report.problem.clear();
    }
    log::info("going on from {}", *path_);
  }

  void save(const std::vector<TableReport>& reports) const {
    if (!path_) return;
    std::string contents = heading();
    for (const TableReport& report : reports) contents += report.encode();
    local_file_system().replace_file(*path_, contents);
  }

  void remove() const {
    if (path_) local_file_system().remove(*path_);
  }

 private:
  std::string heading() const { return fmt::format("tandem-compare 1 {:016x}\n", digest_); }

  std::optional<std::string> path_;
  uint64_t digest_;
};

std::optional<int64_t> parse_key(const std::optional<std::string>& text, std::string_view option) {
  const auto key = text ? parse_integer<int64_t>(*text) : std::nullopt;
  if (text && !key) {
    throw usage_error(fmt::format("{} needs a whole number, not \"{}\"", option, *text),
                      "use --where for other keys");
  }
  return key;
}

CompareOptions options_of(const Arguments& arguments) {
  const CompareArguments& typed = arguments.compare;
  CompareOptions options{
      .tables = {arguments.tables, arguments.excluded}, .columns = typed.columns, .key = typed.key};
  options.rows = {.from = parse_key(arguments.from, "--from"), .where = typed.where};
  if (const auto last = parse_key(arguments.to, "--to");
      last && *last < std::numeric_limits<int64_t>::max()) {
    options.rows.before = *last + 1;
  }
  if (options.rows.from && options.rows.before && *options.rows.from >= *options.rows.before) {
    throw usage_error("--from is above --to, so there would be nothing to compare", "swap them");
  }
  if (typed.hash != "auto") options.hashes_in_servers = typed.hash == "server";
  if (typed.rate) {
    options.bytes_per_second = parse_size(*typed.rate);
    if (options.bytes_per_second.value_or(0) < kibibyte) {
      throw usage_error(fmt::format("--rate needs a size of at least 1kB, not \"{}\"", *typed.rate),
                        "write it like 50MB");
    }
  }
  options.most_findings = arguments.limit.value_or(options.most_findings);
  options.part_rows = typed.part_rows.value_or(options.part_rows);
  return options;
}

void require_sense(const Arguments& arguments) {
  const CompareArguments& typed = arguments.compare;
  if (arguments.stage.empty() == arguments.target.empty() ||
      arguments.source.empty() != arguments.target.empty()) {
    throw usage_error("compare needs either SOURCE and TARGET, or --stage APPLY",
                      "see `tandem compare --help`");
  }
  if (typed.dry_run && !typed.repair) {
    throw usage_error("--dry-run shows what --repair would do", "add --repair");
  }
  if (typed.dry_run && arguments.json) throw usage_error("--dry-run prints SQL", "remove --json");
  if (typed.repair && !typed.columns.empty()) {
    throw usage_error("a repair needs whole rows", "remove --columns");
  }
  if (typed.repair && typed.resume) {
    throw usage_error("a repair needs no --resume", "run it again: what it has repaired is equal");
  }
}

std::optional<Duration> window_of(const CompareArguments& typed) {
  const auto window = typed.settle ? parse_duration(*typed.settle) : std::nullopt;
  if (typed.settle && !window) {
    throw usage_error(fmt::format("--settle needs a duration, not \"{}\"", *typed.settle),
                      "write it like 30s");
  }
  return window;
}

void run_with_progress(Comparison& comparison, std::vector<TableReport>& reports, RepairMode repair,
                       const Checkpoints& checkpoints) {
  const uint64_t total = comparison.estimate_rows(reports);
  uint64_t done = 0;
  Interval redraw(system_clock(), log::on_terminal() ? 100ms : 5s);
  Interval save(system_clock(), 1s);
  const auto on_rows = [&](uint64_t rows) {
    done += rows;
    if (!redraw.due()) return;
    const double fraction = static_cast<double>(done) / static_cast<double>(std::max(total, done + 1));
    const std::string line = fmt::format("comparing {}  {} rows", progress_bar(fraction), done);
    log::show_progress(line);
    if (!log::on_terminal()) log::info("{}", line);
  };
  const auto on_part_done = [&] {
    if (save.due()) checkpoints.save(reports);
  };
  try {
    comparison.run(reports, repair,
                   {on_rows, on_part_done, [](const std::string& sql) { fmt::print("{}\n", sql); }});
  } catch (const Stopped&) {
    checkpoints.save(reports);
    throw;
  }
  log::show_progress("");
}

// Returns false if the user declines.
bool ask_and_repair(Comparison& comparison, std::vector<TableReport>& reports,
                    const Checkpoints& checkpoints) {
  std::vector<TableReport> faulty;
  for (const TableReport& report : reports) {
    if (report.faults() > 0 && report.problem.empty()) faulty.push_back({report.table});
  }
  if (faulty.empty()) return true;
  if (!confirm(
          describe(reports) + "This makes the target's rows like the source's, and deletes the extra ones.",
          false)) {
    return false;
  }
  run_with_progress(comparison, faulty, RepairMode::write, checkpoints);
  for (TableReport& report : faulty) {
    *std::ranges::find(reports, report.table, &TableReport::table) = std::move(report);
  }
  return true;
}

Exit run(Comparison& comparison, const Arguments& arguments) {
  const CompareArguments& typed = arguments.compare;

  const Checkpoints checkpoints(typed.resume, comparison.digest());
  std::vector<TableReport> reports = comparison.blank_reports();
  checkpoints.restore(reports);

  RepairMode repair = typed.repair && arguments.yes ? RepairMode::write : RepairMode::none;
  if (typed.dry_run) repair = RepairMode::show;
  run_with_progress(comparison, reports, repair, checkpoints);
  if (typed.repair && repair == RepairMode::none && !ask_and_repair(comparison, reports, checkpoints)) {
    return Exit::unhealthy;
  }

  if (arguments.json) {
    print_as_json(reports, comparison.notes());
  } else {
    const auto as_line = [](const std::string& note) { return note + "\n"; };
    fmt::print(typed.dry_run ? stderr : stdout, "{}{}", describe(reports),
               join(comparison.notes(), "", as_line));
  }
  if (std::ranges::any_of(reports, &TableReport::has_failed)) {
    checkpoints.save(reports);
    return Exit::could_not;
  }
  checkpoints.remove();
  return std::ranges::all_of(reports, &TableReport::is_equal) ? Exit::done : Exit::unhealthy;
}

}  // namespace

Exit compare(const Arguments& arguments) {
  require_sense(arguments);
  const CompareOptions options = options_of(arguments);
  const std::stop_token stop = stop_on_signal();
  const std::optional<Duration> window = window_of(arguments.compare);
  if (arguments.stage.empty()) {
    const ValidateConfig subject{.source = {"SOURCE", parse_url(arguments.source, "SOURCE")},
                                 .target = {"TARGET", parse_url(arguments.target, "TARGET")},
                                 .window = window.value_or(2s)};
    Comparison comparison(nullptr, subject, options, system_clock(), stop);
    return run(comparison, arguments);
  }
  const Setup setup = find_setup(arguments);
  ValidateConfig subject = subject_of_stage(setup.config(), arguments.stage);
  if (arguments.compare.repair) {
    const bool is_narrowed = !arguments.compare.where.empty() || !arguments.tables.empty();
    require_authority(setup.config(), subject, arguments.compare.authority, is_narrowed);
  }
  if (window) subject.window = window;
  Comparison comparison(&setup, subject, options, system_clock(), stop);
  return run(comparison, arguments);
}

}  // namespace tandem::cli
