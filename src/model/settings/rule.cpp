#include "model/settings/rule.h"

#include <fmt/format.h>

#include "base/text.h"

namespace tandem {

std::string Rule::describe() const {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view key, const std::vector<std::string>& values) {
    const std::string list = join(values, ", ", [](const std::string& value) { return '"' + value + '"'; });
    parts.push_back(fmt::format("{} = {}", key, values.size() == 1 ? list : '[' + list + ']'));
  };
  if (table) add("table", {*table});
  if (topic) add("topic", {*topic});
  if (!operations.empty()) add("operation", operations);
  if (tags) add("tag", *tags);
  if (origins) add("origin", *origins);
  if (where) add("where", {where->shown});
  if (!queue.empty()) add("queue", {queue});
  return fmt::format("{{ {} }}", join(parts, ", "));
}

}  // namespace tandem
