#pragma once

#include <string>

#include "connector/snapshot.h"
#include "connector/target.h"

namespace tandem {

// What a site needs beside a table's rows in order to stand exactly where its source stood. Each is for
// inside a transaction.

void inherit_versions(Snapshot& snapshot, const TableSchema& stored, const TableSchema& table,
                      Target& target);
// The rows hold what the source had had from every origin, and its own work up to the snapshot.
// `destination` is the table or its staging table, and `capture_id` names the source.
void inherit_progress(Snapshot& snapshot, const TableName& table, const TableName& destination,
                      const std::string& capture_id, Target& target);
// For a staging table whose rows replace the table's.
void move_progress(const TableName& staging, const TableName& table, Target& target);

}  // namespace tandem
