#include "model/owned_row.h"

namespace tandem {

OwnedRow::OwnedRow(Row row) {
  for (const Value& value : row) add(value);
}

OwnedRow OwnedRow::summary_of(Row row) {
  OwnedRow summary;
  for (const Value& value : row) {
    summary.add(value.is_large() ? Value(Value::Form::digest, digest_of(value)) : value);
  }
  return summary;
}

Value OwnedRow::keep(const Value& value) {
  if (value.content().empty()) return {value.form(), ""};
  return {value.form(), contents_.emplace_front(value.content())};
}

void OwnedRow::encode(std::string& out) const {
  put_varint(out, values_.size());
  for (const Value& value : values_) {
    put_byte(out, static_cast<uint8_t>(value.form()));
    put_string(out, value.content());
  }
}

OwnedRow OwnedRow::decode(ByteReader& in) {
  OwnedRow row;
  for (size_t left = in.count(); left > 0; --left) {
    const Value::Form form = in.enumerator(Value::Form::digest);
    row.add({form, in.string()});
  }
  return row;
}

}  // namespace tandem
