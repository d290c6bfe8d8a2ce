#pragma once

#include <memory>
#include <stop_token>

#include "connector/schema_reader.h"
#include "model/settings/database_url.h"

namespace tandem::postgres {

std::unique_ptr<SchemaReader> open_schema_reader(const DatabaseUrl& url, const std::stop_token& stop);

}  // namespace tandem::postgres
