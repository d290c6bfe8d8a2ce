#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "model/settings/database_url.h"
#include "model/version.h"

namespace tandem {

struct DatabaseConfig {
  std::string name;
  // A variable that is not set is an error only for a command that connects.
  std::variant<DatabaseUrl, Error> url_or_error;

  std::optional<Interleaving> interleaving;
  // Without a URL, the section only names the source of a received trail.
  bool has_url = true;

  const DatabaseUrl& url() const { return value_or_throw(url_or_error); }
};

// Table patterns, as written.
struct TableRules {
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  // The include rules are all about messages, so no table is taken.
  bool takes_none = false;
};

}  // namespace tandem
