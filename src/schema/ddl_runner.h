#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "connector/target.h"

namespace tandem {

// By each alteration's place in the list.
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
  // Of annotations.
  std::vector<Failure> unannotated;
  // It had any step.
  std::set<size_t> planned;
  // The target had it, or part of it, already.
  std::set<size_t> existing;
  // It has left the rows other than the source's.
  std::set<size_t> outdating;
};

// Makes as many of the alterations as it can. A step that fails is tried again after the others, which finds
// an order for whatever depends on what.
DdlResult run_ddl(const Target& target, const std::vector<Alteration>& alterations,
                  const DdlOptions& options);

// For people to run, indented, each after a line break.
std::string describe_steps(const std::vector<DdlStep>& steps);

}  // namespace tandem
