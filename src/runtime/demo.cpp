#include "runtime/demo.h"

#include <filesystem>
#include <future>
#include <thread>

#include "base/log.h"
#include "engines/sqlite/database.h"
#include "runtime/overview.h"
#include "runtime/runner.h"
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

  say("4. Both files are read directly and compared:");
  source.prepare("ATTACH ?1 AS replica").bind(1, folder.path + "/replica.db").run();
  bool equal = true;
  for (const std::string_view table : {"products", "orders"}) {
    const int64_t differences = source.number(fmt::format(R"(
      SELECT (SELECT count(*) FROM (SELECT * FROM main.{0} EXCEPT SELECT * FROM replica.{0})) +
             (SELECT count(*) FROM (SELECT * FROM replica.{0} EXCEPT SELECT * FROM main.{0})))",
                                                          table));
    say(fmt::format("     {}: {} rows, {} different", table,
                    source.number(fmt::format("SELECT count(*) FROM replica.{}", table)), differences));
    equal = equal && differences == 0;
  }
  say(equal ? "The replica is equal to its source. Try your own: tandem sync SOURCE TARGET"
            : "The replica differs from its source.");
  return equal;
}

}  // namespace tandem
