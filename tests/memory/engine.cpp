#include "memory/engine.h"

#include "connector/engine.h"

namespace tandem::memory {
namespace {

struct Served {
  SourceDatabase* source = nullptr;
  TargetDatabase* target = nullptr;
};

Served& served() {
  static Served databases;
  return databases;
}

std::vector<Definition> remap(const Definition& object, const SchemaMap& map) {
  const TableMapping fate = map(object.table, object.aliases);
  Definition mapped = object;
  mapped.name = mapped.table = fate.name;
  mapped.aliases = fate.aliases;
  if (object.kind == ObjectKind::column) {
    mapped.part = fate.column(object.part).name.value_or("");
    if (mapped.part.empty()) return {};
  } else if (fate.is_mapped) {
    mapped.facts[mapped_fact] = "yes";
  }
  return {mapped};
}

}  // namespace

std::vector<SourceTable> list_tables_in(const Tables& tables) {
  std::vector<SourceTable> listed;
  for (const auto& [name, table] : tables) {
    listed.push_back({schema_of(name, table), plain_aliases({"public", name})});
  }
  return listed;
}

void serve_urls_from(SourceDatabase& source, TargetDatabase& target) {
  static const Portability portability{"public"};
  static const Engine engine{
      .traits = {.name = "memory", .title = "memory", .example_url = "memory://host/name", .has_log = true},
      .open_source =
          [](const DatabaseUrl&, const CaptureSetup& setup, const std::stop_token& stop) {
            return connect_as_source(*served().source, setup, stop);
          },
      .open_target =
          [](const DatabaseUrl&, const std::string& apply_id, const std::stop_token& stop) {
            return connect_as_target(*served().target, apply_id, stop);
          },
      .portability = portability,
      .remap = remap};
  register_engine(engine);
  served() = {&source, &target};
}

}  // namespace tandem::memory
