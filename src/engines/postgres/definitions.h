#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engines/postgres/connection.h"
#include "model/schema_change.h"

namespace tandem::postgres {

// A definition is a flat jsonb object. An *owner* is the schema, extension, type, function or relation that
// an object is, or is part of.

// A query for `id`, `object`, `owner` and `body` of all that belongs to the oids in `owners`, an SQL array.
std::string definitions_query(std::string_view owners);
// An SQL array of every owner.
std::string all_owners();
// SQL for the text in which a definition travels, after `letter`.
std::string as_text(char letter, std::string_view body);

// In such a text, each letter is followed by quoted keys and values.
struct Passage {
  char letter = 0;
  std::map<std::string, std::string> facts;

  Definition definition() const;
};
std::vector<Passage> read_passages(std::string_view text);

std::vector<Definition> read_definitions(Connection& connection, std::string_view owners);

}  // namespace tandem::postgres
