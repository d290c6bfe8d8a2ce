#include <utility>

#include "engine.h"

namespace tandem::simulation {
namespace {

class MemoryViewer : public Viewer {
 public:
  MemoryViewer(Server& server, std::function<Showing()> show)
      : dice_(server.dice), connection_(server, {}), show_(std::move(show)) {}

  void begin() override {
    connection_.travel();
    view_ = show_();
    connection_.travel();
  }

  // Some engines tell a view's position, and PostgreSQL only which transactions it sees.
  Visibility begin_for_capture(const std::string& /*capture_id*/, bool /*is_running*/) override {
    begin();
    const std::optional<Position> seen = view_.value().position;
    return {dice_.one_in(2) ? seen : std::nullopt,
            [seen](const TransactionHeader& transaction) { return transaction.position <= seen; }};
  }

  void end() override { view_.reset(); }

  void read(const TableSchema& table, const RowSelection& /*rows*/,
            const std::function<void(Row)>& take) override {
    connection_.travel();
    for (const auto& [key, value] : view_.value().tables.at(table.id - 1)) take(row_of(key, value).view());
  }

  std::optional<Position> position_of_apply(const std::string&) override { return view_.value().position; }
  bool converts_text() override { return false; }
  bool blocks_writers() override { return false; }

  ChangeProbe& change_probe() override { fail_unsimulated(); }
  std::vector<SourceTable> list_tables() override { fail_unsimulated(); }
  std::optional<TableSchema> match(const TableSchema&) override { fail_unsimulated(); }
  std::string partition_bound(const TableSchema&) override { fail_unsimulated(); }
  uint64_t estimate_rows(const TableSchema&) override { fail_unsimulated(); }
  std::optional<int64_t> key_after(const TableSchema&, std::optional<int64_t>, uint64_t) override {
    fail_unsimulated();
  }
  std::optional<int64_t> last_key(const TableSchema&) override { fail_unsimulated(); }
  bool has_slow_link() override { fail_unsimulated(); }
  std::string version_term(const TableSchema&) override { fail_unsimulated(); }
  std::optional<std::map<int64_t, Fingerprint>> fingerprints(const TableSchema&,
                                                             const RowSelection&) override {
    fail_unsimulated();
  }
  std::string script_opening() const override { fail_unsimulated(); }
  std::string statement_for(const TableSchema&, Row, Row) const override { fail_unsimulated(); }

 private:
  Dice& dice_;
  Connection connection_;
  std::function<Showing()> show_;
  std::optional<Showing> view_;
};

}  // namespace

std::unique_ptr<Viewer> connect_as_viewer(Server& server, std::function<Showing()> show) {
  return std::make_unique<MemoryViewer>(server, std::move(show));
}

}  // namespace tandem::simulation
