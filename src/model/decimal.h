#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tandem {

// An exact decimal number of any length.
class Decimal {
 public:
  // Digits with an optional sign and point. No exponent, NaN or infinity.
  static std::optional<Decimal> parse(std::string_view text);
  // The same, with an exponent of up to 1000 if it has one.
  static std::optional<Decimal> parse_scientific(std::string_view text);
  // Keeps trailing zeros: 1.50 + 1 gives "2.50".
  std::string to_string() const;

  // `nearest` rounds halves away from zero. Negative `places` round to tens, hundreds and so on.
  enum class Rounding { nearest, towards_zero, down, up };
  Decimal rounded(int64_t places, Rounding rounding = Rounding::nearest) const;
  // Without trailing zeros after the point.
  Decimal trimmed() const;
  // Whether the absolute value is below 10 to the power of `count`.
  bool fits_whole_digits(int64_t count) const { return is_zero() || magnitude() <= count; }

  friend Decimal operator*(const Decimal& a, const Decimal& b);
  // `b` is not 0. A quotient has at least 16 significant digits, and no fewer places than either operand.
  friend Decimal operator/(const Decimal& a, const Decimal& b);
  friend Decimal operator%(const Decimal& a, const Decimal& b);
  Decimal operator-() const;
  friend Decimal operator+(Decimal a, Decimal b);
  friend std::weak_ordering operator<=>(const Decimal& a, const Decimal& b);
  friend bool operator==(const Decimal& a, const Decimal& b) { return std::is_eq(a <=> b); }

 private:
  bool is_zero() const { return digits_.find_first_not_of('0') == std::string::npos; }
  // 1 for 1 up to 9.9, 0 for 0.1 up to 0.99, and so on.
  int64_t magnitude() const {
    return std::ssize(digits_) - static_cast<int64_t>(places_ + digits_.find_first_not_of('0'));
  }
  // Converts to and from a scaled integer: 1.25 is 125 units at 2 places.
  struct Units;
  static void align(Decimal& a, Decimal& b);

  bool negative_ = false;
  std::string digits_ = "0";
  size_t places_ = 0;
};

}  // namespace tandem
