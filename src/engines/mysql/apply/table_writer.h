#pragma once

#include <memory>

#include "engines/mysql/apply/target_table.h"

namespace tandem::mysql {

// `connection` must outlive the writer.
std::unique_ptr<TableWriter> make_table_writer(Connection& connection, TargetTable table);

}  // namespace tandem::mysql
