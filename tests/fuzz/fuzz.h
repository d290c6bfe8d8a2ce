#pragma once

#include <string_view>

#include "base/file_system.h"
#include "model/change.h"

namespace tandem::fuzz {

// Each fuzzer defines it. The only good way to fail is an Error that is no bug. `files` starts empty.
void parse(std::string_view input, FileSystem& files);

// Reads all that it is given, as `tandem trail dump` would.
struct Inspector : ChangeSink {
  void begin(const TransactionHeader& header) override { header.describe(); }
  void add(const Change& change) override { change.describe(); }
  void commit() override {}
};

}  // namespace tandem::fuzz
