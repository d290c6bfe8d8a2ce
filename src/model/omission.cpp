#include "model/omission.h"

namespace tandem {

std::string Omission::encode() const {
  std::string out;
  put_varint(out, number);
  for (const std::string* text : {&object_id, &what, &why, &statements}) put_string(out, *text);
  runs_code_of.encode(out);
  put_byte(out, is_annotation ? 1 : 0);
  return out;
}

Omission Omission::decode(ByteReader& in) {
  Omission omission{in.varint()};
  for (std::string* text : {&omission.object_id, &omission.what, &omission.why, &omission.statements})
    *text = in.string();
  omission.runs_code_of = TableName::decode(in);
  omission.is_annotation = in.byte() != 0;
  return omission;
}

}  // namespace tandem
