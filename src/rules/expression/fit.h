#pragma once

#include <optional>
#include <string>

#include "base/arena.h"
#include "model/portable_type.h"
#include "model/value.h"

namespace tandem {

// Converts values between the column types of different engines.

// The same value, in the form that a column of type `to` has it. Nothing if that column cannot hold it
// exactly. The result views `value` or `arena`.
std::optional<Value> fit(const Value& value, const PortableType& from, const PortableType& to, Arena& arena);

// For comparing a column of type `one` with a column of type `other`: a canonical form in which equal values
// have equal bytes. Applying it twice changes nothing. The result points into `value` or `storage`.
Value comparable(const Value& value, const PortableType& one, const PortableType& other,
                 std::string& storage);

}  // namespace tandem
