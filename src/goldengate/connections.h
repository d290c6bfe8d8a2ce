#pragma once

#include <cstdint>
#include <string>

#include "goldengate/syntax/statements.h"

namespace tandem::goldengate {

// Either may be empty.
struct Login {
  // What tells its database from others: a data source, an alias or a SID. It is never shown.
  std::string database;
  std::string user;
};

struct Host {
  // Empty if it is not known.
  std::string name;
  uint16_t port = 7809;
};

// USERID, USERIDALIAS, SOURCEDB and TARGETDB. Throws Untranslatable if that is no database.
void read_login(const Statement& statement, const Secrets& secrets, Login& login, ImportNotes& notes);
Host read_host(const Statement& statement, const Secrets& secrets, ImportNotes& notes);
// In one spelling, so that paths can be compared.
std::string read_trail(Cursor& cursor);

}  // namespace tandem::goldengate
