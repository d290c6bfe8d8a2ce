#pragma once

#include <memory>

#include "connector/table_writer.h"
#include "cross_engine/crossing.h"

namespace tandem {

// Converts the source's rows, and writes them through `inner`, which is the writer for `twin`.
std::unique_ptr<TableWriter> make_foreign_writer(std::unique_ptr<TableWriter> inner, const Crossing& crossing,
                                                 const TableSchema& source, const TableSchema& twin);

}  // namespace tandem
