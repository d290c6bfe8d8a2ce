#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "model/definition.h"

namespace tandem::postgres {

// Parses with libpg_query, which is PostgreSQL 15's own parser. Nothing if it refuses the statement.
std::optional<nlohmann::json> parse_tree(const std::string& statement);

// What must go before a fact of `object` to make a whole statement of it. Nothing if the fact is not SQL.
std::optional<std::string_view> opening_for(const Definition& object, std::string_view fact);

}  // namespace tandem::postgres
