#include "connector/executor.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tandem {

void require_plain_statement(const std::string& statement, SqlFlavour flavour) {
  const std::vector<std::string> verbs = {"select", "values", "with",     "insert", "replace", "update",
                                          "delete", "merge",  "truncate", "call",   "do",      "create",
                                          "alter",  "drop",   "comment",  "grant",  "revoke",  "notify"};
  const std::vector<SqlToken> tokens = tokenize_sql(statement, flavour);
  if (!tokens.empty() && std::ranges::count(verbs, ascii_lower(tokens.front().text)) > 0 &&
      statement.find('\0') == std::string::npos) {
    return;
  }
  throw Error(ErrorKind::rejected, "a handler's statement must begin with one of " + join(verbs, ", "));
}

}  // namespace tandem
