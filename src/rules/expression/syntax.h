#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/settings/rule.h"
#include "rules/expression/sql_type.h"

namespace tandem {

// An expression as it was written, with the values of its variables in their places.
struct Syntax {
  // An `operation` has a syntax of its own, such as "and", "<=" or "is null"; a `call` is of a function.
  enum class Kind : uint8_t { null, boolean, number, string, column, operation, call, cast };
  // Where a column is read: in the row at hand, or in one image of the change.
  enum class Image : uint8_t { row, before, after };

  // Each throws a usage error that starts with the place.
  static Syntax parse(const ConfigExpression& written, const RuleContext& context);
  static SqlType parse_type(const ConfigExpression& written);

  bool contains(const std::function<bool(const Syntax&)>& is_wanted) const;
  // Gives the same bytes for expressions that differ only in spaces, comments and the case of keywords.
  void encode(std::string& out, const RuleContext& context) const;

  Kind kind = Kind::null;
  std::string text;
  std::vector<Syntax> arguments;
  Image image = Image::row;
  SqlType type;
};

// `error`, as a mistake at that place in the config.
Error at_place(const std::string& place, const Error& error);

}  // namespace tandem
