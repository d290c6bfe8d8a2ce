#include "connector/table_writer.h"
#include "base/error.h"

namespace tandem {

void TableWriter::write_set(SetOperation operation, std::span<const RowChange> rows) {
  for (const RowChange& row : rows) {
    const bool is_as_expected =
        operation == SetOperation::expect_absent
            ? find(row.before, std::nullopt).empty()
            : write_row(operation == SetOperation::insert
                            ? Operation::insert
                            : (operation == SetOperation::erase ? Operation::erase : Operation::update),
                        row);
    if (!is_as_expected) throw Error(ErrorKind::rejected, "the rows of a table are not as expected");
  }
}

std::unique_ptr<RowLoader> TableWriter::load() {
  class Inserter : public RowLoader {
   public:
    explicit Inserter(TableWriter& writer) : writer_(writer) {}
    void add(Row row) override { writer_.write_row(Operation::insert, {.after = row.data()}); }
    void finish() override {}

   private:
    TableWriter& writer_;
  };
  return std::make_unique<Inserter>(*this);
}

}  // namespace tandem
