// engines/postgres/ implements connector/'s interfaces for PostgreSQL; postgres.cpp lists the entry points.
// capture/, apply/ and verify/ serve those stages, and build on schema/ (DDL), installed/ (Tandem's objects
// in the database), catalog/ (catalog queries) and client/ (libpq).
#pragma once

#include "connector/engine.h"

namespace tandem::postgres {

const Engine& engine();

}  // namespace tandem::postgres
