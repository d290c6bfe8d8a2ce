#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/compare/schema_window.h"
#include "runtime/setup/stage_rules.h"
#include "schema/schema_diff.h"
#include "verify/table_pair.h"

namespace tandem {

struct SchemaOptions {
  // With any pattern, only those tables and their parts are compared.
  TableRules tables;
  // How often a difference is looked at again, while schema changes are on their way.
  int most_looks = 4;
  // False where no change from before will be applied any more.
  bool checks_trail = true;
  // As SchemaWindow's.
  std::function<void(Position)> demand;
};

// A comparison of the schemas of two databases, or of a stage's.
class SchemaComparison {
 public:
  // `setup` is null for two URLs, and must otherwise outlive it.
  SchemaComparison(const Setup* setup, ValidateConfig subject, SchemaOptions options, Clock& clock,
                   std::stop_token stop);
  SchemaComparison(const SchemaComparison&) = delete;
  SchemaComparison& operator=(const SchemaComparison&) = delete;

  // A schema that cannot be read is the report's problem.
  SchemaReport compare();
  // Of the last comparison, in its report's order.
  const std::vector<Mismatch>& mismatches() const { return mismatches_; }
  // From now on the difference of that name does not count, while it stays as it is. Throws if there is none.
  void accept(const std::string& name);

  const Setup* setup() const { return setup_; }
  const ValidateConfig& subject() const { return subject_; }
  // Null for another tool's replica.
  const ApplyConfig* apply() const { return apply_; }
  // Whether both sides' definitions are in the same terms.
  bool is_of_one_dialect() const { return readers_.source->dialect() == readers_.target->dialect(); }
  const SchemaReader& target_reader() const { return *readers_.target; }

 private:
  StageFolder folder() const { return setup_->stage(apply_ != nullptr ? apply_->name : subject_.name); }
  SchemaExpectation expectation(const std::vector<Definition>& source);
  SchemaDiff read_and_diff(bool is_second_look);
  void look_again(SchemaDiff& diff, SchemaReport& report);
  MovingObjects look_in_window(SchemaDiff& diff);
  SchemaReport compare_once();

  const Setup* setup_;
  ValidateConfig subject_;
  const ApplyConfig* apply_;
  SchemaOptions options_;
  Clock& clock_;
  std::stop_token stop_;
  BySide<std::unique_ptr<SchemaReader>> readers_;
  std::optional<DefinitionChain> chain_;
  std::optional<SchemaWindow> window_;
  std::vector<Mismatch> mismatches_;
};

}  // namespace tandem
