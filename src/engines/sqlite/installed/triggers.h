#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "engines/sqlite/catalog/catalog.h"

namespace tandem::sqlite {

// What a row of the change table says. The numbers are stored.
enum class Observation : uint8_t {
  // There was no row with this key: `row_id`, or the key's columns in a WITHOUT ROWID table.
  absent = 0,
  // There was this row.
  present = 1,
  // There was no row with a rowid above `row_id`, except those observed before.
  none_above = 2,
  // The same, and no row had the rowid -1, which a trigger cannot tell from one that is not assigned yet.
  unassigned = 3,
  // Not about a table: a place where a transaction in the trail must end.
  boundary = 4,
  // Likewise, and an apply wrote what came since the last boundary. `c0` has the id of the capture that it
  // follows, and `c1` the provenance.
  applied = 5,
  // A user's tag holds from the one to the other. `c0` has it.
  tag_set = 6,
  tag_cleared = 7,
};

// SQL for the value of a column's default, as a pragma shows it.
std::string default_expression(const std::string& text);

// The statements that create what logs one table's changes, by the name of each object. `log` is the
// change table's name, and `number` stands for the table in it.
std::map<std::string, std::string> logging_objects(const std::string& log, int64_t number,
                                                   const Table& table);

}  // namespace tandem::sqlite
