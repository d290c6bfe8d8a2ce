#pragma once

#include <optional>
#include <string>

#include "base/arena.h"
#include "model/portable_type.h"
#include "model/value.h"

namespace tandem {

// Values on their way between engines.

// The same value, in the form that a column of type `to` has it. Nothing if that column cannot hold it
// exactly. The result views `value` or `arena`.
std::optional<Value> fit(const Value& value, const PortableType& from, const PortableType& to, Arena& arena);

// For a column that has one type here and another there: a form in which equal values of either are equal
// bytes. Such a form is its own too. The result views `value` or `storage`.
Value comparable(const Value& value, const PortableType& one, const PortableType& other,
                 std::string& storage);

}  // namespace tandem
