#pragma once

#include <functional>

#include "engines/sqlite/client/database.h"
#include "model/message.h"

// A message is a row of a change table whose source is 0. `log` is that table's name.

namespace tandem::sqlite {

// The view into which applications insert, and the trigger that leads from it to the change table. Inside a
// transaction, like the next two.
void install_messages(Database& database, const std::string& log);
void remove_message_view(Database& database);
// For every capture of the database.
void enqueue(Database& database, const Message& message);

void read_messages(Database& database, const std::string& log, int64_t after, int64_t through,
                   const std::function<void(const Change&)>& take);

}  // namespace tandem::sqlite
