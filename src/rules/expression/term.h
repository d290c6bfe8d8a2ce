#pragma once

#include <functional>
#include <vector>

#include "model/change.h"
#include "model/settings/rule.h"
#include "rules/expression/datum.h"

// The parts of which bound expressions are built. Building throws usage errors.

namespace tandem {

// What an expression is evaluated over.
struct Scope {
  Arena& arena;
  const TransactionHeader& transaction;
  // "copy" for a row that is copied or compared.
  std::string_view operation;
  // The name of the database in which the transaction began.
  std::string_view origin;
  // A column of an image that is empty is NULL.
  Row row;
  Row before;
  Row after;
};

// What an expression is bound to.
struct Environment {
  const TableSchema& table;
  // Throws for a name that stands for no column.
  std::function<size_t(const std::string&)> find_column;
  const RuleContext& context;
  std::string source_database;
};

struct Term {
  using Evaluate = std::function<Datum(const Scope&)>;

  // The term keeps its own copy of the datum's text.
  static Term constant(const Datum& datum, SqlType type);
  // Throws unless it is a constant that is not NULL. `what` is for the error.
  std::string constant_text(std::string_view what) const;
  // A literal is read as that type. Anything else is converted when it is evaluated, if need be.
  Term as(const SqlType& wanted) const;

  SqlType type;
  Evaluate evaluate;
  bool is_constant = false;
  // A string or NULL as it was written, which takes its type from its neighbours.
  bool is_untyped = false;
};

// Gives the terms one type, and returns it.
SqlType unify(const std::vector<Term*>& terms);

Term bind_operation(const std::string& name, std::vector<Term> arguments);
Term bind_function(const std::string& name, std::vector<Term> arguments, const Environment& environment);
// For "~", "~*", and LIKE's "~~" and "~~*".
Term bind_match(const std::string& sign, const Term& text, const Term& pattern);
// Whether the function, such as commit_time(), depends on the transaction or the change rather than the row.
bool is_about_change_context(const std::string& function);

// The result is NULL if any argument is.
using Computation = std::function<Datum(std::span<const Datum> arguments, Arena& arena)>;
Term strict(SqlType type, std::vector<Term> arguments, Computation compute);

// Throws unless the term's values are of that kind, or may be.
Term require_type(const Term& term, LogicalType type, std::string_view user);

}  // namespace tandem
