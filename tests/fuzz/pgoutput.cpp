// The input is pgoutput's messages, each after its size in two bytes.
#include "base/text.h"
#include "engines/postgres/capture/pgoutput_decoder.h"
#include "engines/postgres/client/binary_values.h"
#include "engines/postgres/client/values.h"
#include "fuzz.h"

namespace tandem::fuzz {
namespace {

// An apply reads each value's text again, to send it in binary.
struct BinaryInspector : Inspector {
  void add(const Change& change) override {
    Inspector::add(change);
    for (size_t column = 0; column < change.after.size(); ++column) {
      std::string form;
      const auto type = parse_integer<uint16_t>(change.table().columns[column].native_type).value_or(0);
      postgres::append_binary(form, static_cast<postgres::BinaryType>(type), change.after[column]);
    }
  }
};

}  // namespace

void parse(std::string_view input, FileSystem& files) {
  const postgres::CatalogLookup catalog{[](uint32_t /*table*/) {
                                          return postgres::TableFacts{{"id"}, {"generated"}};
                                        },
                                        [](uint32_t type, int32_t /*modifier*/) {
                                          return Column{.type = postgres::logical_type_of(type),
                                                        .native_type = std::to_string(type)};
                                        }};
  postgres::PgoutputDecoder decoder(catalog, files, "/", {});
  BinaryInspector inspector;
  for (ByteReader in(input, "the input"); !in.at_end();)
    decoder.feed(in.bytes(in.fixed<uint16_t>()), inspector);
}

}  // namespace tandem::fuzz
