#pragma once

#include <forward_list>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "model/value.h"

namespace tandem {

// A row that holds its own bytes. Its values stay valid when it is moved or added to.
class OwnedRow {
 public:
  OwnedRow() = default;
  explicit OwnedRow(Row row);
  OwnedRow(const OwnedRow& other) : OwnedRow(other.view()) {}
  OwnedRow(OwnedRow&&) = default;
  OwnedRow& operator=(const OwnedRow& other) { return *this = OwnedRow(other); }
  OwnedRow& operator=(OwnedRow&&) = default;
  ~OwnedRow() = default;

  // With each large value as its digest.
  static OwnedRow summary_of(Row row);

  void add(const Value& value) { values_.push_back(keep(value)); }
  void set(size_t column, const Value& value) { values_[column] = keep(value); }

  Row view() const { return values_; }
  bool empty() const { return values_.empty(); }
  const Value& operator[](size_t column) const { return values_[column]; }

  void encode(std::string& out) const;
  static OwnedRow decode(ByteReader& in);

 private:
  Value keep(const Value& value);

  std::forward_list<std::string> contents_;
  std::vector<Value> values_;
};

}  // namespace tandem
