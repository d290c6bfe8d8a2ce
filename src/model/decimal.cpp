#include "model/decimal.h"

#include <algorithm>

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

Decimal Decimal::operator-() const {
  Decimal opposite = *this;
  opposite.negative_ = !negative_;
  return opposite;
}

// Leaves room for a carry.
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
