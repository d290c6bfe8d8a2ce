#include "base/scratch_map.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

#include "support.h"

namespace tandem {
namespace {

using Entries = std::vector<std::pair<uint8_t, std::string>>;

RC_GTEST_PROP(ScratchMap, HoldsTheLastValueOfEachKeyWhereverItSpills, (const Entries& entries)) {
  const ScratchFolder folder;
  ScratchMap map(local_file_system(), folder.path, 100);
  std::map<std::string, std::string> model;
  for (const auto& [key, value] : entries) {
    map.put(std::to_string(key), value);
    model[std::to_string(key)] = value;
  }
  size_t visits = 0;
  map.for_each_key([&](const std::string& key) {
    ++visits;
    RC_ASSERT(map.get(key).value_or("missing") == model.at(key));
  });
  RC_ASSERT(visits == entries.size());
  RC_ASSERT_FALSE(map.get("other").has_value());
}

}  // namespace
}  // namespace tandem
