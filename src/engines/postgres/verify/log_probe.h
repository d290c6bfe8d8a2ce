#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "connector/change_probe.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// As ChangeProbe::check_log() and open_log().
void check_log_probe(Connection& connection);
std::unique_ptr<LogProbe> open_log_probe(std::unique_ptr<Connection> connection);

// Hands over each row image in one line of test_decoding's output, as an insert of the columns that it shows.
void read_decoded_line(std::string_view line, const std::function<void(const Change&)>& take);

}  // namespace tandem::postgres
