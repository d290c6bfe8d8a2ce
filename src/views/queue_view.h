#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "runtime/admin/error_admin.h"
#include "views/json_values.h"

namespace tandem {

constexpr uint64_t usual_changes_shown = 50;

Json to_json(const QueueEntry& entry);
// With its first changes, up to `most`.
Json to_json_with_changes(const Setup& setup, const QueueEntry& entry, uint64_t most,
                          const std::stop_token& stop);
// `reason` is why the entry stays queued. Unset if it was applied.
Json retry_as_json(const QueueEntry& entry, const std::optional<std::string>& reason);
Json to_json(const ResolvedConflict& conflict);

}  // namespace tandem
