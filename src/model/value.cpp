#include "model/value.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/text.h"
#include "model/typed_json.h"

namespace tandem {
namespace {

constexpr size_t longest_shown = 80;

std::string printable(std::string_view text) {
  const bool valid = is_valid_utf8(text);
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<uint8_t>(letter);
    if (code < 0x20 || code == 0x7f || (code >= 0x80 && !valid)) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      shown += letter;
    }
  }
  return shown;
}

}  // namespace

std::string digest_of(const Value& value) {
  std::string digest;
  put_byte(digest, static_cast<uint8_t>(value.form()));
  put_fixed<uint64_t>(digest, value.content().size());
  return digest.append(sha256(value.content())).append(value.content().substr(0, digest_opening_bytes));
}

std::string Value::describe() const {
  if (form_ == Form::digest) {
    ByteReader in(content(), "a large value's digest");
    const Form form = in.enumerator(Form::real);
    const auto size = in.fixed<uint64_t>();
    std::string hash;
    append_hex(hash, in.bytes(32).substr(0, 8));
    const std::string_view start =
        form == Form::text ? cut_between_characters(in.rest(), digest_opening_bytes - 4) : in.rest();
    return fmt::format("{}... ({} bytes, SHA-256 {}...)", Value(form, start).describe(), size, hash);
  }
  if (form_ == Form::not_sent) return "(not sent)";
  if (form_ == Form::null) return "NULL";
  if (form_ == Form::integer || form_ == Form::real) return std::string(content());

  if (form_ == Form::text && content().find(sql_type_mark) != std::string_view::npos) {
    return Value(form_, without_type_marks(content())).describe();
  }

  const bool raw = form_ == Form::bytes;
  const std::string_view start =
      raw ? content().substr(0, longest_shown / 2) : cut_between_characters(content(), longest_shown);
  std::string shown;
  if (raw) {
    append_hex(shown, start);
    shown = fmt::format("x'{}'", shown);
  } else {
    shown = enquote(printable(start), '\'');
  }
  return start.size() == size_ ? shown : fmt::format("{}... ({} bytes)", shown, size_);
}

}  // namespace tandem
