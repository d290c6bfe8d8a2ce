#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/table_schema.h"

namespace tandem {

// The tables that `tandem recopy`, or a stage itself, has asked to have copied again.
struct RecopyRequests {
  // The files that hold the requests. They are removed once the requests are stored on the target.
  std::vector<std::string> files;
  bool everything = false;
  std::set<TableName> tables;
};

}  // namespace tandem
