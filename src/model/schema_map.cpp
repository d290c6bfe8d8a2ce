#include "model/schema_map.h"
#include "base/text.h"

#include <fmt/format.h>

namespace tandem {

std::string renamed_part(const std::string& part, const TableName& table, const TableName& new_table) {
  // Some servers silently truncate a longer name.
  constexpr size_t longest_bytes = 63;
  if (table.name == new_table.name) return part;
  const bool is_named_after = part.starts_with(table.name + "_");
  std::string name = new_table.name + (is_named_after ? part.substr(table.name.size()) : "_" + part);
  if (name.size() <= longest_bytes) return name;
  const std::string suffix = fmt::format("_{:08x}", static_cast<uint32_t>(checksum(name)));
  return std::string(cut_between_characters(name, longest_bytes - suffix.size())) + suffix;
}

}  // namespace tandem
