#pragma once

#include <string>

#include "connector/snapshot.h"
#include "connector/target.h"

namespace tandem {

// Besides the rows, a copy in a multi-writer setup takes over the source's row versions and origin progress,
// so that the target stands exactly where the source stood. Each function needs an open transaction.

void inherit_versions(Snapshot& snapshot, const TableSchema& stored, const TableSchema& table,
                      Target& target);
// The copied rows include what the source had applied from every origin, and its own commits up to the
// snapshot. `destination` is the table or its staging table, and `capture_id` names the source.
void inherit_progress(Snapshot& snapshot, const TableName& table, const TableName& destination,
                      const std::string& capture_id, Target& target);
// Gives the table its staging table's origin progress, when the staged rows replace its own.
void move_progress(const TableName& staging, const TableName& table, Target& target);

}  // namespace tandem
