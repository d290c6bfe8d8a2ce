#pragma once

#include <cstdint>
#include <functional>

#include "engines/sqlite/capture/later_observations.h"
#include "engines/sqlite/installed/change_log.h"

namespace tandem::sqlite {

// Finds the changes that turn the tables at position `from` into the tables at `to`, in an order that breaks
// no unique index. Both positions must lie between commits. Version tables come first. Call inside a
// transaction, for consecutive windows, with the same `later`.
void read_net_changes(const ChangeLog& log, LaterObservations& later, int64_t from, int64_t to,
                      const std::function<void(const Change&)>& take);

}  // namespace tandem::sqlite
