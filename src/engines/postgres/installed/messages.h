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

// It views the message.
Statement statement_to_enqueue(const Message& message);

// Hands over the message in a change to that table, if it holds one.
void read_message(const Change& row, const std::function<void(const Change&)>& take);

}  // namespace tandem::postgres
