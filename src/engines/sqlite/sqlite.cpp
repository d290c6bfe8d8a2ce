#include "engines/sqlite/sqlite.h"

#include "engines/sqlite/apply/target.h"
#include "engines/sqlite/capture/source.h"
#include "engines/sqlite/catalog/portability.h"
#include "engines/sqlite/schema/remap.h"
#include "engines/sqlite/verify/schema_reader.h"
#include "engines/sqlite/verify/viewer.h"
#include "engines/sqlite/verify/write_watch.h"

namespace tandem::sqlite {

const Engine& engine() {
  static const Engine engine{.traits = {.name = "sqlite",
                                        .other_scheme = "sqlite3",
                                        .title = "SQLite",
                                        .example_url = "sqlite:path/to.db",
                                        .is_file = true,
                                        .has_trigger_capture = true,
                                        .only_method = "SQLite is captured by triggers"},
                             .open_source = open_source,
                             .open_target = open_target,
                             .portability = portability(),
                             .typing = Typing::of_values,
                             .events = {.unnamed_rewrite_keeps_rows = true},
                             .remap = remap,
                             .open_viewer = open_viewer,
                             .open_schema_reader = open_schema_reader,
                             .open_write_watch = open_write_watch,
                             .describe_log_holder = describe_log_holder,
                             .interleaving_advice = "remove interleave"};
  return engine;
}

}  // namespace tandem::sqlite
