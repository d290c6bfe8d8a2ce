#include "runtime/stages/housekeeper.h"

#include <algorithm>

namespace tandem {

void Housekeeper::tend(ConflictLog& log, bool is_idle) {
  const Duration now = clock_.elapsed();
  if (now >= trim_at_ || log.bytes_since_trim() > apply_.conflict_limit_bytes / 8) {
    log.trim(apply_.conflict_retention, apply_.conflict_limit_bytes);
    trim_at_ = now + std::min<Duration>(apply_.conflict_retention / 2, 10min);
  }
  if (is_idle && now >= prune_at_) {
    for (const TableSchema& table : versioned_) {
      target_.versions().prune_tombstones(table, clock_.wall_time_us() - apply_.tombstone_retention.count());
    }
    prune_at_ = now + std::min<Duration>(apply_.tombstone_retention / 2, 1h);
  }
}

}  // namespace tandem
