#pragma once

#include <cstdint>
#include <functional>

#include "engines/sqlite/capture/later_observations.h"
#include "engines/sqlite/installed/change_log.h"

namespace tandem::sqlite {

// Finds what turns the tables as they were at position `from` into the tables at position `to`, in an
// order that no unique index objects to. Both must lie between commits. Version tables come
// first. Inside a transaction, and for one window after the other with the same `later`.
void read_net_changes(const ChangeLog& log, LaterObservations& later, int64_t from, int64_t to,
                      const std::function<void(const Change&)>& take);

}  // namespace tandem::sqlite
