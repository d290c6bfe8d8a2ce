#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace tandem {

// An exact decimal number of any length.
class Decimal {
 public:
  // Digits with an optional sign and point. No exponent, NaN or infinity.
  static std::optional<Decimal> parse(std::string_view text);
  // With as many places as the longest operand had.
  std::string to_string() const;

  Decimal operator-() const;
  friend Decimal operator+(Decimal a, Decimal b);
  friend std::weak_ordering operator<=>(const Decimal& a, const Decimal& b);
  friend bool operator==(const Decimal& a, const Decimal& b) { return std::is_eq(a <=> b); }

 private:
  bool is_zero() const { return digits_.find_first_not_of('0') == std::string::npos; }
  static void align(Decimal& a, Decimal& b);

  bool negative_ = false;
  std::string digits_ = "0";
  size_t places_ = 0;
};

}  // namespace tandem
