#pragma once

#include <functional>

#include "model/manifest.h"
#include "rules/change_tree.h"

namespace tandem {

// A row change that an application has enqueued as JSON, for one of the captured tables.
class HandMadeChange {
 public:
  // Throws a `rejected` error unless it fits a table as its source stores it. An insert gets NULL for the
  // columns that it leaves out.
  HandMadeChange(std::string_view json, const Manifest& manifest);
  HandMadeChange(const HandMadeChange&) = delete;
  HandMadeChange& operator=(const HandMadeChange&) = delete;

  const Change& change() const { return change_; }

 private:
  Tree tree_;
  Draft draft_{tree_};
  SharedSchema schema_;
  std::vector<Value> after_;
  Change change_;
};

}  // namespace tandem
