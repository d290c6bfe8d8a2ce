#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/definition.h"

namespace tandem::postgres {

// Parses with libpg_query, which is PostgreSQL 15's own parser. Nothing if it refuses the statement.
std::optional<nlohmann::json> parse_tree(const std::string& statement);

// The statements of a script, without their semicolons. They point into it.
std::vector<std::string_view> split_statements(const std::string& script);

// What must go before a fact of `object` to make a whole statement of it. Nothing if the fact is not SQL.
std::optional<std::string_view> opening_for(const Definition& object, std::string_view fact);

}  // namespace tandem::postgres
