// The commands around a schema change or a switch-over.

#include <fmt/format.h>
#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/compare_output.h"
#include "cli/json_output.h"
#include "cli/terminal.h"
#include "runtime/admin/cutover.h"
#include "runtime/setup/engines.h"
#include "views/findings_view.h"

namespace tandem::cli {
namespace {

void print_verdict(const Setup& setup, const CutoverOptions& options, const CutoverResult& result,
                   const std::string& apply) {
  std::vector<TableReport> unequal = result.tables;
  std::erase_if(unequal, std::mem_fn(&TableReport::is_equal));
  if (!result.reasons.empty()) {
    const bool has_differences =
        std::ranges::any_of(result.schema.differences, &SchemaDifference::stands_in_way);
    if (has_differences) fmt::print("{}", describe(result.schema));
    if (!unequal.empty()) fmt::print("{}", describe(unequal));
    fmt::print("{}:\n", options.prepares ? "Not prepared" : "NOT safe to switch");
    for (const std::string& reason : result.reasons) fmt::print("  {}\n", reason);
    if (has_differences) {
      fmt::print(
          "`tandem compare --stage {} --repair{}` repairs what it can. Fix the rest by hand, or let each "
          "stand with --accept NAME.\n",
          apply, setup.command_suffix());
    }
  } else if (options.prepares) {
    fmt::print(
        "Prepared. `tandem cutover {}{}{}` should take about {}, and longer the more rows change until "
        "then.\n",
        apply, options.reverses ? " --reverse" : "", setup.command_suffix(),
        format_seconds(std::chrono::duration<double>(result.estimate).count()));
  } else {
    fmt::print("Safe to switch.\n");
  }
  if (result.has_paused && result.reverse_state.empty()) {
    fmt::print("{0} is paused. If you do not switch, `tandem resume {0}{1}` lets it go on.\n", apply,
               setup.command_suffix());
  }
  if (result.reverse_state.empty()) return;
  fmt::print(
      "The target now keeps its changes for the way back, and {} is paused. Stop this setup, and then:\n"
      "  tandem teardown{}\n  tandem run --state-dir {}\n",
      apply, setup.command_suffix(), shell_word(result.reverse_state));
}

}  // namespace

Exit cutover(const Arguments& arguments) {
  const CutoverArguments& typed = arguments.cutover;
  if (!arguments.verbose) log::set_level(log::Level::warning);
  const Setup setup = find_setup(arguments);
  const auto say = [&](const std::string& step) {
    fmt::print(arguments.json ? stderr : stdout, "{}\n", step);
    static_cast<void>(std::fflush(stdout));
  };
  const CutoverOptions options{typed.prepare,
                               typed.full,
                               typed.reverse,
                               typed.accept_unlogged,
                               arguments.accepted,
                               parse_timeout(arguments.timeout),
                               say};
  const CutoverResult result =
      cut_over(setup, setup.config().apply(arguments.stage), options, system_clock(), stop_on_signal());
  if (arguments.json) {
    Json json = {{typed.prepare ? "prepared" : "safe", result.reasons.empty()}, {"reasons", result.reasons}};
    json["schema"] = to_json(result.schema);
    if (typed.prepare) json["estimate_seconds"] = std::chrono::duration<double>(result.estimate).count();
    if (!result.reverse_state.empty()) json["reverse_state_dir"] = result.reverse_state;
    print(json);
  } else {
    print_verdict(setup, options, result, arguments.stage);
  }
  return result.reasons.empty() ? Exit::done : Exit::unhealthy;
}

Exit print_admin_sql(const Arguments& arguments) {
  const DatabaseUrl url = parse_url(arguments.source, "SOURCE");
  const auto admin_sql = engine_for(url).admin_sql;
  if (admin_sql == nullptr)
    throw usage_error("only a PostgreSQL source needs an administrator",
                      "`tandem check` prints the grants for others");
  fmt::print("{}", admin_sql(url, arguments.removes));
  return Exit::done;
}

Exit alter(const Arguments& arguments) {
  const Setup setup = find_setup(arguments);
  const CaptureConfig& capture = setup.config().capture(arguments.stage);
  const auto source = setup.open_source(capture, capture.name, {});
  if (!capture.receive && !source->has<AlterHelper>()) {
    throw usage_error(fmt::format("in {}, nothing of Tandem's is in the way of a schema change",
                                  capture.database.url().traits().title),
                      "run it with the server's own client");
  }
  source->alter_helper().alter(arguments.command.value_or(""));
  fmt::print("Done. A table that has lost a column is copied again.\n");
  return Exit::done;
}

}  // namespace tandem::cli
