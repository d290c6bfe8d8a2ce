#pragma once

#include <map>
#include <set>
#include <string>

#include "model/manifest.h"

namespace tandem {

// The earlier names of the tables and columns that a stage's rules have matched. Rules go on applying under
// the new names, so that renaming unmasks nothing. Names are only added, so this holds at any log position.
struct Renames {
  struct Table {
    friend bool operator==(const Table&, const Table&) = default;

    // The table's earlier names, and those of the tables that it has been a partition of.
    std::set<std::string> qualified;
    std::set<std::string> bare;
    std::map<std::string, std::set<std::string>> columns;
    // The columns that a keep list left out under an earlier name.
    std::set<std::string> held_back;
  };

  std::string encode() const;
  // Empty text means no renames.
  static Renames decode(std::string_view stored);
  friend bool operator==(const Renames&, const Renames&) = default;

  std::map<TableName, Table> tables;
};

}  // namespace tandem
