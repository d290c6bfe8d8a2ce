#pragma once

#include <fmt/format.h>

#include <string>

#include "base/text.h"
#include "model/version.h"

namespace tandem {

// For the SQL of version triggers: each key column's quoted name in `pattern`, joined by `separator`.
inline std::string each_key(const TableSchema& table, std::string_view pattern,
                            std::string_view separator = ", ") {
  return join(version_key(table), separator, [&](size_t column) {
    return fmt::format(fmt::runtime(pattern), enquote(table.columns[column].name, '"'));
  });
}

}  // namespace tandem
