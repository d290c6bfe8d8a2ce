#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tandem {

constexpr int deepest_tree = 100;

// A value that both JSON and Lua can express. Numbers are kept as their digits, so that none is rounded.
struct Tree {
  // A `number` is any decimal that is no 64-bit integer. A `real` was a floating-point number.
  enum class Kind : uint8_t { null, boolean, integer, number, real, text, bytes, list, map };

  static Tree of_text(std::string_view text) { return {Kind::text, std::string(text)}; }
  static Tree of_flag(bool flag) { return {Kind::boolean, flag ? "true" : "false"}; }
  static Tree of_integer(int64_t number) { return {Kind::integer, std::to_string(number)}; }
  static Tree of_texts(const std::vector<std::string>& texts);
  // Throws a `rejected` error that does not repeat the text.
  static Tree parse_json(std::string_view json);

  // Null if there is no such member. If several have that name, the last counts.
  const Tree* find(std::string_view member) const;
  // Empty if there is none.
  std::string_view text_of(std::string_view member) const;
  Tree& add(std::string member, Tree value);
  // Restores the kinds that a trip through Lua loses: exact numbers come back as text, and empty maps as
  // lists.
  void restore_kinds(const Tree& original);

  bool is_scalar() const { return kind < Kind::list; }
  // On one line. A real becomes a string, and bytes, like text that is not UTF-8, become {"hex": "..."}.
  std::string to_json() const;

  Kind kind = Kind::null;
  std::string text;
  std::vector<Tree> children;
  // This node's key, if its parent is a map.
  std::string name;
};

}  // namespace tandem
