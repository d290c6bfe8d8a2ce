#include "model/message.h"

#include <algorithm>

#include "base/error.h"

namespace tandem {

Message::Format Message::format_named(std::string_view name) {
  const auto* found = std::ranges::find(format_names, name);
  return found == format_names.end() ? Format::text : static_cast<Format>(found - format_names.begin());
}

Message Message::of(const Change& change) {
  if (change.after.size() != 3) ByteReader({}, "a message").fail("it lacks a part");
  return {change.after[0].content(), format_named(change.after[1].content()), change.after[2].content()};
}

MessageNote::MessageNote(const Message& message)
    : values_{Value(Value::Form::text, message.topic), Value(Value::Form::text, message.format_name()),
              Value(message.format == Message::Format::bytes ? Value::Form::bytes : Value::Form::text,
                    message.payload)} {}

const SharedSchema& MessageNote::schema() {
  static const SharedSchema schema = std::make_shared<const TableSchema>(TableSchema{
      .id = std::numeric_limits<uint64_t>::max(),
      .name = {"tandem", "message"},
      .columns = {
          {"topic", LogicalType::text}, {"format", LogicalType::text}, {"payload", LogicalType::dynamic}}});
  return schema;
}

}  // namespace tandem
