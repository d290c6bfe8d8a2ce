#include "runtime/plan/cutover_steps.h"

#include <fmt/format.h>

#include "base/log.h"

namespace tandem {
namespace {

const std::string undo_record_kind = "cutover";

}  // namespace

std::vector<std::string> run_cutover_steps(const std::vector<NamedCutoverStep>& steps, bool is_final,
                                           Target& target) {
  std::vector<std::string> failures;
  for (const NamedCutoverStep& step : steps) {
    target.transaction().begin({.epoch = target.progress().current_epoch()});
    try {
      target.ddl().run({.statements = step.statements});
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      failures.push_back(
          fmt::format("{} cannot be set: {}; set it by hand, or accept that", step.object, error.what()));
      target.transaction().rollback();
      continue;
    }
    if (!step.undo.empty())
      target.records().write_record(undo_record_kind, "",
                                    target.records().read_record(undo_record_kind, "") + step.undo + ";\n");
    step.undo.empty() || is_final ? target.transaction().commit() : target.transaction().rollback();
  }
  return failures;
}

bool has_cutover_steps(Target& target) { return !target.records().read_record(undo_record_kind, "").empty(); }

void undo_cutover_steps(Target& target, const FencingToken& fencing_token) {
  const std::string statements = target.records().read_record(undo_record_kind, "");
  if (statements.empty()) return;
  log::info("the triggers that the cutover restored no longer fire for replicated rows");
  target.transaction().begin(fencing_token);
  target.ddl().run({.statements = statements, .may_be_missing = true});
  target.records().write_record(undo_record_kind, "", "");
  target.transaction().commit();
}

}  // namespace tandem
