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

// An expression that is bound to one schema of a table. Thread-safe. The surroundings' context must outlive
// it.
class Expression {
 public:
  // Throws a usage error that starts with `place`. A bare string or NULL is given the type `wanted`, and a
  // condition must be of it.
  enum class Role { value, condition };
  Expression(const Syntax& syntax, std::string place, const Environment& environment, Role role,
             const SqlType& wanted = {});

  // Throws MissingValue, or a `rejected` error.
  Datum evaluate(const Scope& scope) const;

  const SqlType& type() const { return term_.type; }
  const std::string& place() const { return place_; }
  const std::set<size_t>& columns() const { return columns_; }
  // Set if it is nothing but a column of the row.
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
bool depends_on_occasion(const Syntax& syntax);
bool reads_image(const Syntax& syntax, Syntax::Image image);

}  // namespace tandem
