#pragma once

#include <functional>

#include "engines/postgres/client/pipeline.h"
#include "model/message.h"

// A message is a row that is inserted and at once deleted, since only the log needs it.

namespace tandem::postgres {

inline const TableName message_table = {"tandem", "messages"};

// SQL for the table and the functions that fill it, and SQL that drops those functions.
extern const char* const message_definitions;
extern const char* const drop_message_functions;

// The statement points into `message`, which must outlive it.
Statement statement_to_enqueue(const Message& message);

// If `row` is an insert into `message_table`, passes its message to `take`.
void read_message(const Change& row, const std::function<void(const Change&)>& take);

}  // namespace tandem::postgres
