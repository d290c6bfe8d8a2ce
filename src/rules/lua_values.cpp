#include "rules/lua_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <lua.hpp>

#include "base/text.h"

namespace tandem {
namespace {

using Kind = Tree::Kind;

constexpr size_t usual_names = 16;

class Reader {
 public:
  Reader(lua_State* lua, uint64_t most_bytes) : lua_(lua), bytes_left_(most_bytes) {}

  Tree read(int index, int depth) {
    Tree tree = read_one(lua_absindex(lua_, index), depth);
    spend(sizeof(Tree) + tree.text.size());
    return tree;
  }

 private:
  void spend(uint64_t bytes) {
    if (bytes > bytes_left_) luaL_error(lua_, "a value is larger than the handler's memory limit");
    bytes_left_ -= bytes;
  }

  std::string_view string_at(int index) const {
    size_t size = 0;
    const char* bytes = lua_tolstring(lua_, index, &size);
    return {bytes, size};
  }

  Tree read_one(int index, int depth) {
    switch (lua_type(lua_, index)) {
      case LUA_TNIL:
      case LUA_TLIGHTUSERDATA: return {};
      case LUA_TBOOLEAN: return Tree::of_flag(lua_toboolean(lua_, index) != 0);
      case LUA_TSTRING: return Tree::of_text(string_at(index));
      case LUA_TNUMBER:
        if (lua_isinteger(lua_, index) != 0) return Tree::of_integer(lua_tointeger(lua_, index));
        return {Kind::real, fmt::format("{}", lua_tonumber(lua_, index))};
      case LUA_TTABLE: return read_table(index, depth);
      default: luaL_error(lua_, "a %s is not a value that can be handed over", luaL_typename(lua_, index));
    }
    return {};
  }

  Tree read_table(int index, int depth) {
    if (depth > deepest_tree + 2) {
      luaL_error(lua_, "a table is nested more than %d deep, or holds itself", deepest_tree);
    }
    luaL_checkstack(lua_, 3, nullptr);
    // Lua keeps no order among names. Sorting them first is cheaper than sorting their trees.
    std::vector<std::string_view> names;
    lua_Unsigned items = 0;
    for (lua_pushnil(lua_); lua_next(lua_, index) != 0; lua_pop(lua_, 1)) {
      if (lua_type(lua_, -2) != LUA_TSTRING) {
        ++items;
        continue;
      }
      if (names.empty()) names.reserve(usual_names);
      spend(names.emplace_back(string_at(-2)).size());
    }
    if (items != (names.empty() ? lua_rawlen(lua_, index) : 0)) {
      luaL_error(lua_, "a table must be a list without gaps, or have only names");
    }
    std::ranges::sort(names);
    Tree tree{Kind::map};
    tree.children.reserve(names.size() + items);
    for (const std::string_view name : names) {
      lua_pushlstring(lua_, name.data(), name.size());
      lua_rawget(lua_, index);
      tree.children.emplace_back(read(-1, depth + 1)).name = name;
      lua_pop(lua_, 1);
    }
    if (!names.empty()) return tree;
    tree.kind = Kind::list;
    for (lua_Unsigned item = 1; item <= items; ++item, lua_pop(lua_, 1)) {
      lua_rawgeti(lua_, index, static_cast<lua_Integer>(item));
      tree.children.push_back(read(-1, depth + 1));
    }
    return tree;
  }

  lua_State* lua_;
  uint64_t bytes_left_;
};

}  // namespace

void push_null(lua_State* lua) { lua_pushlightuserdata(lua, nullptr); }

void push_tree(lua_State* lua, const Tree& tree) {
  luaL_checkstack(lua, 3, nullptr);
  double real = 0;
  switch (tree.kind) {
    case Kind::null: return push_null(lua);
    case Kind::boolean: return lua_pushboolean(lua, tree.text == "true" ? 1 : 0);
    case Kind::integer: return lua_pushinteger(lua, parse_integer<int64_t>(tree.text).value_or(0));
    case Kind::real:
      std::from_chars(tree.text.data(), tree.text.data() + tree.text.size(), real);
      return lua_pushnumber(lua, real);
    default: break;
  }
  if (tree.is_scalar()) {
    lua_pushlstring(lua, tree.text.data(), tree.text.size());
    return;
  }
  const bool is_list = tree.kind == Kind::list;
  const int size = static_cast<int>(tree.children.size());
  lua_createtable(lua, is_list ? size : 0, is_list ? 0 : size);
  for (lua_Integer item = 0; const Tree& child : tree.children) {
    if (is_list) {
      lua_pushinteger(lua, ++item);
    } else {
      lua_pushlstring(lua, child.name.data(), child.name.size());
    }
    push_tree(lua, child);
    lua_rawset(lua, -3);
  }
}

Tree read_tree(lua_State* lua, int index, uint64_t most_bytes) {
  return Reader(lua, most_bytes).read(index, 0);
}

}  // namespace tandem
