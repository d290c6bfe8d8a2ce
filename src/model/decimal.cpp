#include "model/decimal.h"

#include <gmpxx.h>
#include <algorithm>
#include "base/text.h"

namespace tandem {

std::optional<Decimal> Decimal::parse(std::string_view text) {
  Decimal number;
  number.negative_ = text.starts_with('-');
  if (number.negative_ || text.starts_with('+')) text.remove_prefix(1);
  number.digits_ = text;
  if (const size_t point = text.find('.'); point != std::string_view::npos) {
    number.places_ = text.size() - point - 1;
    number.digits_.erase(point, 1);
  }
  if (number.digits_.empty() || number.digits_.find_first_not_of("0123456789") != std::string::npos) {
    return std::nullopt;
  }
  number.digits_.insert(0, "0");
  return number;
}

std::string Decimal::to_string() const {
  std::string text = digits_.substr(std::min(digits_.find_first_not_of('0'), digits_.size() - places_ - 1));
  if (places_ > 0) text.insert(text.size() - places_, ".");
  return negative_ && !is_zero() ? "-" + text : text;
}

struct Decimal::Units {
  static mpz_class power_of_ten(int64_t exponent) {
    mpz_class power;
    mpz_ui_pow_ui(power.get_mpz_t(), 10, exponent);
    return power;
  }

  // `places` must be at least `number.places_`.
  static mpz_class of(const Decimal& number, size_t places) {
    return mpz_class(number.digits_, 10) * (number.negative_ ? -1 : 1) *
           power_of_ten(static_cast<int64_t>(places - number.places_));
  }

  static Decimal decimal(const mpz_class& units, int64_t places) {
    Decimal number;
    number.negative_ = units < 0;
    number.places_ = std::max<int64_t>(places, 0);
    number.digits_ = std::string(number.places_ + 1, '0') + mpz_class(abs(units)).get_str() +
                     std::string(number.places_ - places, '0');
    return number;
  }

  static mpz_class quotient(const mpz_class& a, const mpz_class& b, Rounding rounding) {
    const mpz_class rest = a % b;
    const int direction = sgn(rest) * sgn(b);
    const bool goes_on = rounding == Rounding::nearest
                             ? 2 * abs(rest) >= abs(b)
                             : rounding == (direction < 0 ? Rounding::down : Rounding::up);
    return a / b + (goes_on ? direction : 0);
  }

  // The scale of a quotient goes by groups of four digits, as in the SQL dialect of rules. Returns the place
  // of the first group, and its value.
  static std::pair<int64_t, int> leading_group(const Decimal& number) {
    if (number.is_zero()) return {0, 0};
    const int64_t exponent = number.magnitude() - 1;
    const int64_t group = (exponent - (exponent < 0 ? 3 : 0)) / 4;
    return {group, std::stoi((number.digits_ + "000")
                                 .substr(number.digits_.find_first_not_of('0'), exponent - 4 * group + 1))};
  }
};

std::optional<Decimal> Decimal::parse_scientific(std::string_view text) {
  constexpr int most_exponent = 1000;
  const size_t mark = text.find_first_of("eE");
  auto number = parse(text.substr(0, mark));
  if (!number || mark == std::string_view::npos) return number;
  const auto exponent =
      parse_integer<int16_t>(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
  if (!exponent || std::abs(*exponent) > most_exponent) return std::nullopt;
  return Units::decimal(Units::of(*number, number->places_),
                        static_cast<int64_t>(number->places_) - *exponent);
}

Decimal Decimal::rounded(int64_t places, Rounding rounding) const {
  const int64_t surplus = static_cast<int64_t>(places_) - places;
  if (surplus <= 0) return Units::decimal(Units::of(*this, places), places);
  return Units::decimal(Units::quotient(Units::of(*this, places_), Units::power_of_ten(surplus), rounding),
                        places);
}

Decimal Decimal::trimmed() const {
  Decimal number = *this;
  for (; number.places_ > 0 && number.digits_.back() == '0'; --number.places_) number.digits_.pop_back();
  return number;
}

Decimal operator*(const Decimal& a, const Decimal& b) {
  using Units = Decimal::Units;
  return Units::decimal(Units::of(a, a.places_) * Units::of(b, b.places_),
                        static_cast<int64_t>(a.places_ + b.places_));
}

Decimal operator/(const Decimal& a, const Decimal& b) {
  using Units = Decimal::Units;
  constexpr int64_t least_digits = 16;
  constexpr int64_t most_places = 1000;
  const auto [a_group, a_first] = Units::leading_group(a);
  const auto [b_group, b_first] = Units::leading_group(b);
  const size_t own_places = std::max(a.places_, b.places_);
  const int64_t wanted = least_digits - 4 * (a_group - b_group - (a_first <= b_first ? 1 : 0));
  const int64_t places = std::min(std::max(wanted, static_cast<int64_t>(own_places)), most_places);
  return Units::decimal(Units::quotient(Units::of(a, own_places + places), Units::of(b, own_places),
                                        Decimal::Rounding::nearest),
                        places);
}

Decimal operator%(const Decimal& a, const Decimal& b) {
  using Units = Decimal::Units;
  const size_t places = std::max(a.places_, b.places_);
  return Units::decimal(Units::of(a, places) % Units::of(b, places), static_cast<int64_t>(places));
}

Decimal Decimal::operator-() const {
  Decimal opposite = *this;
  opposite.negative_ = !negative_;
  return opposite;
}

// Pads both numbers to the same digits and places, with a leading zero for a carry.
void Decimal::align(Decimal& a, Decimal& b) {
  const size_t places = std::max(a.places_, b.places_);
  const size_t whole = std::max(a.digits_.size() - a.places_, b.digits_.size() - b.places_) + 1;
  for (Decimal* number : {&a, &b}) {
    number->digits_.append(places - number->places_, '0');
    number->digits_.insert(0, whole + places - number->digits_.size(), '0');
    number->places_ = places;
  }
}

Decimal operator+(Decimal a, Decimal b) {
  Decimal::align(a, b);
  if (a.digits_ < b.digits_) std::swap(a, b);
  const int sign = a.negative_ == b.negative_ ? 1 : -1;
  int carry = 0;
  for (size_t at = a.digits_.size(); at-- > 0;) {
    const int sum = (a.digits_[at] - '0') + sign * (b.digits_[at] - '0') + carry;
    carry = sum < 0 ? -1 : sum / 10;
    a.digits_[at] = static_cast<char>('0' + sum - 10 * carry);
  }
  return a;
}

std::weak_ordering operator<=>(const Decimal& a, const Decimal& b) {
  const Decimal difference = a + -b;
  if (difference.is_zero()) return std::weak_ordering::equivalent;
  return difference.negative_ ? std::weak_ordering::less : std::weak_ordering::greater;
}

}  // namespace tandem
