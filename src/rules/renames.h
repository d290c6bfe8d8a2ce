#pragma once

#include <map>
#include <set>
#include <string>

#include "model/manifest.h"

namespace tandem {

// The earlier names of the tables and columns that a stage's rules have been about. Rules go on applying
// under the new ones, so that renaming unmasks nothing. It only grows, and so holds for any moment of a log.
struct Renames {
  struct Table {
    friend bool operator==(const Table&, const Table&) = default;

    // Also of the tables that it has been a partition of.
    std::set<std::string> qualified;
    std::set<std::string> bare;
    std::map<std::string, std::set<std::string>> columns;
    // Those that a keep list left out under an earlier name.
    std::set<std::string> held_back;
  };

  std::string encode() const;
  // Empty text is none.
  static Renames decode(std::string_view stored);
  friend bool operator==(const Renames&, const Renames&) = default;

  std::map<TableName, Table> tables;
};

}  // namespace tandem
