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
  // The most times to recheck a difference while schema changes are in flight.
  int most_looks = 4;
  // False if the apply will skip the trail's earlier changes, as after a gap, so none can be in flight.
  bool checks_trail = true;
  // See SchemaWindow's constructor.
  std::function<void(Position)> demand;
};

// A comparison of schemas, between two URLs or a stage's two databases.
class SchemaComparison {
 public:
  // `setup` is null for two URLs, and must otherwise outlive it.
  SchemaComparison(const Setup* setup, ValidateConfig subject, SchemaOptions options, Clock& clock,
                   std::stop_token stop);
  SchemaComparison(const SchemaComparison&) = delete;
  SchemaComparison& operator=(const SchemaComparison&) = delete;

  // If a schema cannot be read, the report's `problem` says why.
  SchemaReport compare();
  // Of the last comparison, in its report's order.
  const std::vector<Mismatch>& mismatches() const { return mismatches_; }
  // Accepts the named difference for as long as it stays unchanged. Throws if there is no such difference.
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
