#include "connector/schema_step.h"

namespace tandem {

std::string SchemaStep::encode() const {
  std::string out;
  put_varint(out, number);
  put_byte(out, static_cast<uint8_t>(phase));
  put_string(out, description);
  put_string(out, statement);
  put_varint(out, owner ? *owner + 1 : 0);
  put_byte(out, required ? 1 : 0);
  put_byte(out, parallel ? 1 : 0);
  return out;
}

SchemaStep SchemaStep::decode(ByteReader& in) {
  SchemaStep step;
  step.number = in.varint();
  step.phase = in.enumerator(Phase::statistics);
  step.description = in.string();
  step.statement = in.string();
  if (const uint64_t owner = in.varint(); owner != 0) step.owner = owner - 1;
  step.required = in.byte() != 0;
  step.parallel = in.byte() != 0;
  return step;
}

}  // namespace tandem
