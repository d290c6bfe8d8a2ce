#pragma once

#include <string>

namespace tandem {

// How changes are written as Debezium's events.
struct EventFormat {
  enum class Decimals { precise, string, real };

  // What the names of topics start with.
  std::string prefix;
  bool has_schemas = false;
  bool has_transactions = false;
  bool has_tombstones = true;
  Decimals decimals = Decimals::precise;
};

}  // namespace tandem
