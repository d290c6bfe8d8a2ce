#pragma once

#include <memory>

#include "engines/sqlite/installed/change_log.h"

namespace tandem::sqlite {

// As LogSource::verify().
void verify_log(const ChangeLog& log, const CaptureSetup& setup, const Checkpoint& resume);

// As LogSource::read_log(). `log` and `setup` must outlive the reader.
std::unique_ptr<LogReader> open_log_reader(ChangeLog& log, const CaptureSetup& setup,
                                           const Checkpoint& resume, const std::vector<Position>& boundaries,
                                           const std::stop_token& stop);

}  // namespace tandem::sqlite
