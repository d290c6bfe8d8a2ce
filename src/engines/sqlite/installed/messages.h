#pragma once

#include <functional>

#include "engines/sqlite/client/database.h"
#include "model/message.h"

// A message is a row of a change table, with `source` = 0. `log` is the change table's name.

namespace tandem::sqlite {

// Creates the view into which applications insert messages, and its trigger. Call this and the next two
// inside a transaction.
void install_messages(Database& database, const std::string& log);
void remove_message_view(Database& database);
// For every capture of the database.
void enqueue(Database& database, const Message& message);

void read_messages(Database& database, const std::string& log, int64_t after, int64_t through,
                   const std::function<void(const Change&)>& take);

}  // namespace tandem::sqlite
