#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "goldengate/syntax/import_notes.h"
#include "model/settings/database_url.h"

// GoldenGate parameter files to a config; see docs/from-oracle.md.
//
// Text becomes tokens, with includes and macros expanded, then statements, then groups. Routes join the
// groups, planning makes stages of them, and writing makes TOML of those. Whatever fails on the way
// becomes a finding, and holds back the tables that could otherwise carry more than GoldenGate sent.

namespace tandem::goldengate {

struct ImportOptions {
  std::vector<std::string> files;
  std::optional<DatabaseUrl> source;
  std::optional<DatabaseUrl> target;
};

// No part of it holds a password.
struct Import {
  std::string config;
  // By file and line.
  std::vector<ImportNote> notes;
  // The environment variables that the config reads.
  std::vector<std::string> variables;
};

// Throws a usage error for input that cannot be read, makes no sense or is beyond the limits.
Import import_parameter_files(FileSystem& files, const ImportOptions& options);

}  // namespace tandem::goldengate
