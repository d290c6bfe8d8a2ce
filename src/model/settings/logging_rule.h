#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/table_schema.h"

namespace tandem {

// What a capture keeps of the old rows of some tables.
struct LoggingRule {
  // A pattern.
  std::string table = "*";
  std::optional<BeforeImage> before_image;
  // For BeforeImage::listed.
  std::vector<std::string> columns;
  // A substitute key.
  std::vector<std::string> key;
};

}  // namespace tandem
