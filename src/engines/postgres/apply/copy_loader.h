#pragma once

#include <memory>

#include "engines/postgres/apply/target_table.h"

namespace tandem::postgres {

// Loads rows with COPY. An error may be thrown only by the pipeline's next call. Both arguments must outlive
// it.
std::unique_ptr<RowLoader> make_copy_loader(Pipeline& pipeline, const TargetTable& table);

}  // namespace tandem::postgres
