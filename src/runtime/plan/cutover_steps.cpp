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
    target.begin({.epoch = target.current_epoch()});
    try {
      target.schema().run({.statements = step.statements});
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      failures.push_back(
          fmt::format("{} cannot be set: {}; set it by hand, or accept that", step.object, error.what()));
      target.rollback();
      continue;
    }
    if (!step.undo.empty())
      target.write_record(undo_record_kind, "", target.read_record(undo_record_kind, "") + step.undo + ";\n");
    step.undo.empty() || is_final ? target.commit() : target.rollback();
  }
  return failures;
}

bool has_cutover_steps(Target& target) { return !target.read_record(undo_record_kind, "").empty(); }

void undo_cutover_steps(Target& target, const FencingToken& fencing_token) {
  const std::string statements = target.read_record(undo_record_kind, "");
  if (statements.empty()) return;
  log::info("the triggers that the cutover restored no longer fire for replicated rows");
  target.begin(fencing_token);
  target.schema().run({.statements = statements, .may_be_missing = true});
  target.write_record(undo_record_kind, "", "");
  target.commit();
}

}  // namespace tandem
