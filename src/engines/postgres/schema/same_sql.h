#pragma once

#include <string>

namespace tandem::postgres {

// Whether two statements differ only as the server's text of one definition does when it is dumped and
// restored, or printed by another version. False if either cannot be parsed.
bool is_same_sql(const std::string& a, const std::string& b);

}  // namespace tandem::postgres
