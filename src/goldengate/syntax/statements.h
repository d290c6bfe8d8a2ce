#pragma once

#include <span>
#include <vector>

#include "goldengate/syntax/tokens.h"

namespace tandem::goldengate {

// One parameter with its options. It views the tokens of a file.
struct Statement {
  const Token& keyword() const { return tokens.front(); }
  const Place& place() const { return keyword().place; }
  Cursor options() const { return {tokens.subspan(1), place()}; }
  bool has(std::string_view key) const;

  // Never empty, and without the semicolon.
  std::span<const Token> tokens;
  bool has_semicolon = false;
};

std::vector<Statement> split_statements(std::span<const Token> tokens);

}  // namespace tandem::goldengate
