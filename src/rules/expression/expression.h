// rules/expression/ evaluates the SQL expressions in rules without asking a database, so they mean the same
// on every engine. Text is parsed into a Syntax, then bound to a table as Terms, which evaluate to Datums.
#pragma once

#include <set>

#include "rules/expression/syntax.h"
#include "rules/expression/term.h"

namespace tandem {

// A value that a rule needs is not in the log.
class MissingValue : public Error {
 public:
  using Error::Error;
};

// An expression that is bound to one schema of a table. Thread-safe. Environment::context must outlive it.
class Expression {
 public:
  // The constructor throws a usage error that starts with `place`. A bare string or NULL is given the type
  // `wanted`. A condition must be boolean.
  enum class Role { value, condition };
  Expression(const Syntax& syntax, std::string place, const Environment& environment, Role role,
             const SqlType& wanted = {});

  // Throws MissingValue, or a `rejected` error.
  Datum evaluate(const Scope& scope) const;

  const SqlType& type() const { return term_.type; }
  const std::string& place() const { return place_; }
  const std::set<size_t>& columns() const { return columns_; }
  // Set if the expression is only a column's name.
  std::optional<size_t> bare_column() const { return bare_column_; }

 private:
  Term bind(const Syntax& syntax, const Environment& environment);
  Term bind_column(const Syntax& syntax, const Environment& environment);

  std::string place_;
  std::set<size_t> columns_;
  std::optional<size_t> bare_column_;
  Term term_;
};

// Whether its value depends on more than a row: on the old values, or on how the row came to be written.
bool depends_on_change_context(const Syntax& syntax);
bool reads_image(const Syntax& syntax, Syntax::Image image);

}  // namespace tandem
