#pragma once

#include <string>

namespace tandem::postgres {

// Whether two statements differ only in how the server prints the same definition after a dump and restore,
// or in another version. False if either cannot be parsed.
bool is_same_sql(const std::string& a, const std::string& b);

}  // namespace tandem::postgres
