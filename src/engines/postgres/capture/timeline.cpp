#include "engines/postgres/capture/timeline.h"

#include <fmt/format.h>

#include "base/text.h"
#include "engines/postgres/capture/resume_filter.h"
#include "engines/postgres/client/slot.h"

namespace tandem::postgres {

uint64_t current_timeline(Connection& connection) {
  return parse_integer<uint64_t>(
             connection.execute("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)").view(0, 0), 16)
      .value();
}

void require_same_history(Connection& connection, const DatabaseUrl& url, const Checkpoint& resume,
                          const CaptureSetup& setup, const std::stop_token& stop) {
  const uint64_t read_on = LogToken::parse(resume.token).timeline;
  const uint64_t timeline = current_timeline(connection);
  if (timeline == read_on) return;
  // Each line has an earlier timeline, and the position at which the next one forked from it.
  const std::string history = timeline == 1 ? ""
                                            : Connection(url, stop, Connection::Mode::replication)
                                                  .execute(fmt::format("TIMELINE_HISTORY {}", timeline))
                                                  .text(0, 1);
  for (const std::string_view line : split(history, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() < 2 || parse_integer<uint64_t>(fields[0]) != read_on) continue;
    const Position fork = parse_lsn(fields[1]);
    if (fork >= resume.position) return;
    throw operator_error(fmt::format("the source has failed over to a standby that was behind: it lacks the "
                                     "log from position {} to {}, which the trail has",
                                     fork.to_string(), resume.position.to_string()),
                         restart_capture_advice(setup));
  }
  throw operator_error(fmt::format("the source is on timeline {}, which does not follow from the trail's, {}",
                                   timeline, read_on),
                       restart_capture_advice(setup));
}

}  // namespace tandem::postgres
