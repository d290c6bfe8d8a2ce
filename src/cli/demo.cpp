#include "cli/demo.h"

#include <algorithm>
#include <filesystem>
#include <future>
#include <thread>

#include "base/log.h"
#include "base/thread_group.h"
#include "engines/sqlite/client/database.h"
#include "runtime/compare/comparison.h"
#include "runtime/service/run_setup.h"
#include "runtime/status/overview.h"
#include "runtime/status/waiting.h"
#include "trail/trail_reader.h"

namespace tandem {
namespace {

using sqlite::Database;

constexpr const char* shop = R"(
  PRAGMA journal_mode = WAL;
  CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, stock INTEGER NOT NULL);
  CREATE TABLE orders (id INTEGER PRIMARY KEY, product INTEGER NOT NULL REFERENCES products, state TEXT NOT NULL);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
  INSERT INTO orders SELECT i, i % 500 + 1, 'shipped' FROM n;
  INSERT INTO products SELECT id, 'product ' || id, 1000 FROM orders WHERE id <= 500)";

constexpr const char* live_config = R"(
[database.shop]
url = "sqlite:shop.db"
[database.warehouse]
url = "sqlite:replica.db"
[capture.shop]
database = "shop"
before_image = "all"
[apply.replica]
trail = "shop"
database = "warehouse"
on_error = "park"
conflict = [{ table = "products", resolve = "overwrite" }]
[validate.watch]
apply = "replica"
interval = "2s"
)";

void take_orders(Database& database, int count) {
  for (int order = 0; order < count; ++order) {
    database.execute(R"(
      BEGIN IMMEDIATE;
      INSERT INTO orders (product, state) VALUES (abs(random() % 500) + 1, 'new');
      UPDATE products SET stock = stock - 1 WHERE id = (SELECT product FROM orders WHERE id = last_insert_rowid());
      DELETE FROM orders WHERE id = (SELECT min(id) FROM orders);
      COMMIT)");
  }
}

class TemporaryFolder {
 public:
  TemporaryFolder() { local_file_system().make_directory(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("tandem-demo-{:016x}", random_number());
};

void require_success(RunOutcome outcome, const std::stop_token& stop) {
  throw_if_stopped(stop);
  if (outcome != RunOutcome::done) throw operator_error("the demo's sync did not finish");
}

void sync_under_load(const Setup& setup, Database& source, int orders, const std::stop_token& stop) {
  std::promise<RunOutcome> outcome;
  std::jthread sync([&](const std::stop_token& sync_stop) {
    try {
      outcome.set_value(run_setup(setup, {}, system_clock(), sync_stop));
    } catch (...) {
      outcome.set_exception(std::current_exception());
    }
  });
  take_orders(source, orders);
  const std::vector<std::string> missing = wait_until_applied(setup, 60s, system_clock(), stop);
  sync.request_stop();
  require_success(outcome.get_future().get(), stop);
  if (!missing.empty()) throw operator_error("the demo's sync did not catch up: " + join(missing, "; "));
}

// Returns whether the replica is equal afterwards.
bool compare(const Setup& setup, RepairMode repair, const std::function<void(const std::string&)>& say,
             const std::stop_token& stop) {
  Comparison comparison(&setup, subject_of_stage(setup.config(), "apply"), {}, system_clock(), stop);
  std::vector<TableReport> reports = comparison.blank_reports();
  comparison.run(reports, repair, {});
  for (const TableReport& report : reports) {
    if (!say) break;
    say(fmt::format("     {}: {} rows, {} different, {} missing, {} repaired", report.table.name, report.rows,
                    report.different, report.missing, report.repaired));
  }
  return std::ranges::all_of(reports, &TableReport::is_equal);
}

}  // namespace

bool run_demo(const std::function<void(const std::string&)>& say, const std::stop_token& stop) {
  const TemporaryFolder folder;
  Database source(folder.path + "/shop.db", Database::Mode::create, stop);
  source.execute(shop);
  say(fmt::format("1. shop.db has {} products and {} orders.", source.number("SELECT count(*) FROM products"),
                  source.number("SELECT count(*) FROM orders")));

  const Setup setup =
      Setup::for_sync(local_file_system(), {.source = DatabaseUrl::parse("sqlite:shop.db", folder.path),
                                            .target = DatabaseUrl::parse("sqlite:replica.db", folder.path),
                                            .state_directory = folder.path + "/state"});
  constexpr int orders = 500;
  say(
      fmt::format("2. tandem sync sqlite:shop.db sqlite:replica.db\n   copies and follows, while the shop "
                  "takes {} orders.",
                  orders));
  sync_under_load(setup, source, orders, stop);

  say("3. Tandem is stopped, and the shop takes one more order.\n   tandem sync sqlite:shop.db "
      "sqlite:replica.db --once\n"
      "   resumes where it was. The trail shows what it carried:");
  const Position before = setup.trail("capture").head().position;
  take_orders(source, 1);
  require_success(run_setup(setup, {.once = true}, system_clock(), stop), stop);
  for (TrailReader reader(setup.trail("capture"), before); reader.next_transaction() != nullptr;) {
    while (const Change* change = reader.next_change()) say("     " + change->describe());
  }

  say("4. tandem compare --stage apply\n   reads both files directly:");
  const bool was_equal = compare(setup, RepairMode::none, say, stop);
  say("5. Somebody changes a row of the replica and deletes another.\n   tandem compare --stage apply "
      "--repair\n   finds and fixes both:");
  Database(folder.path + "/replica.db", Database::Mode::existing, stop)
      .execute("UPDATE products SET stock = 0 WHERE id = 7; DELETE FROM orders WHERE id = 10000");
  const bool equal =
      compare(setup, RepairMode::write, say, stop) && compare(setup, RepairMode::none, {}, stop) && was_equal;
  say(equal ? "The replica is equal to its source. Try your own: tandem sync SOURCE TARGET"
            : "The replica differs from its source.");
  return equal;
}

void run_live_demo(const std::function<void(const Setup&)>& run,
                   const std::function<void(const std::string&)>& say, const std::stop_token& stop) {
  const TemporaryFolder folder;
  Database(folder.path + "/shop.db", Database::Mode::create, stop).execute(shop);
  const std::string path = folder.path + "/tandem.toml";
  local_file_system().replace_file(path, live_config);
  const Setup setup = Setup::find(local_file_system(), path, std::nullopt);
  say("A shop takes orders, and Tandem replicates and validates them, until Ctrl-C.");
  ThreadGroup shopkeeper;
  shopkeeper.start([&](const std::stop_token& closing) {
    Database source(folder.path + "/shop.db", Database::Mode::existing, closing);
    while (!read_status(setup, "replica").progress.settled_on) system_clock().sleep(100ms, closing);
    Database(folder.path + "/replica.db", Database::Mode::existing, closing).execute(R"(
      UPDATE products SET stock = 0 WHERE id = 7;
      UPDATE orders SET state = 'cancelled' WHERE id IN (19998, 19999);
      DELETE FROM orders WHERE id = 20000)");
    source.execute("UPDATE products SET stock = stock + 50 WHERE id = 7");
    wait_until_applied(setup, 10s, system_clock(), closing);
    source.execute("UPDATE orders SET state = 'returned' WHERE id = 19998");
    wait_until_applied(setup, 10s, system_clock(), closing);
    say("Somebody has written to the replica. The dashboard has a conflict, a parked transaction and "
        "wrong rows.");
    for (;; system_clock().sleep(200ms, closing))
      take_orders(source, 1 + static_cast<int>(random_number() % 3));
  });
  run(setup);
}

}  // namespace tandem
