#pragma once

#include <memory>

#include "connector/source.h"

namespace tandem::sqlite {

std::unique_ptr<Snapshot> take_snapshot(const std::string& path, const CaptureSetup& setup,
                                        const std::stop_token& stop);

}  // namespace tandem::sqlite
