#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "connector/target.h"

namespace tandem {

// Alterations are identified by their index in the list given to run_ddl().
struct DdlResult {
  struct Failure {
    DdlStep step;
    // Empty for a step that has to wait until the rows are gone.
    std::string why;
    ErrorDetail detail = ErrorDetail::none;
  };

  bool has_failed(size_t alteration) const;

  // In the order in which they were tried, so a cause comes before its effects.
  std::vector<Failure> failures;
  // Failed annotations: owners, grants and comments.
  std::vector<Failure> unannotated;
  // The alterations that had at least one step.
  std::set<size_t> planned;
  // Those whose object, or part of it, the target already had.
  std::set<size_t> existing;
  // Those that left the table's rows different from the source's, so that it needs a new copy.
  std::set<size_t> outdating;
};

// Makes as many of the alterations as it can, and reports the rest as failures.
DdlResult run_ddl(const Target& target, const std::vector<Alteration>& alterations,
                  const DdlOptions& options);

// For people to run, indented, each after a line break.
std::string describe_steps(const std::vector<DdlStep>& steps);

}  // namespace tandem
