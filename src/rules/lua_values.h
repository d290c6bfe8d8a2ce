#pragma once

#include "base/tree.h"

struct lua_State;

// Between trees and Lua's values. Both may raise a Lua error.

namespace tandem {

// Stands for NULL, which a table could not hold as nil.
void push_null(lua_State* lua);
void push_tree(lua_State* lua, const Tree& tree);
// `most_bytes` bounds the result, since a small Lua table can refer to another many times over.
Tree read_tree(lua_State* lua, int index, uint64_t most_bytes);

}  // namespace tandem
