// The input is what `pg_dump --format=custom --schema-only` writes.
#include "engines/postgres/schema/dump_archive.h"

#include "fuzz.h"

namespace tandem::fuzz {

void parse(std::string_view input, FileSystem& /*files*/) { postgres::read_dump_archive(input); }

}  // namespace tandem::fuzz
