#include "model/schema_map.h"

#include <fmt/format.h>

namespace tandem {

std::string renamed_part(const std::string& part, const TableName& table, const TableName& new_table) {
  // PostgreSQL would cut a longer one short.
  constexpr size_t longest_bytes = 63;
  if (table.name == new_table.name) return part;
  const bool is_named_after = part.starts_with(table.name + "_");
  std::string name = new_table.name + (is_named_after ? part.substr(table.name.size()) : "_" + part);
  if (name.size() <= longest_bytes) return name;
  const std::string suffix = fmt::format("_{:08x}", static_cast<uint32_t>(checksum(name)));
  size_t size = longest_bytes - suffix.size();
  while (size > 0 && (static_cast<uint8_t>(name[size]) & 0xc0) == 0x80) --size;
  return name.substr(0, size) + suffix;
}

}  // namespace tandem
