#pragma once

#include <memory>
#include <stop_token>

#include "connector/write_watch.h"
#include "model/settings/database_url.h"

namespace tandem::sqlite {

std::unique_ptr<WriteWatch> open_write_watch(const DatabaseUrl& url, const std::string& apply_id,
                                             const std::stop_token& stop);

}  // namespace tandem::sqlite
