#include "copy/inheritance.h"

#include <map>

#include "model/origin_progress.h"
#include "model/version.h"

namespace tandem {
namespace {

using MarksByOrigin = std::map<std::string, OriginMarks>;

MarksByOrigin lock_marks(Target& target) {
  target.read_shared_record(marks_record_kind, "");
  MarksByOrigin marks;
  for (const TargetRecord& record : target.read_records(marks_record_kind)) {
    marks[record.key] = OriginMarks::decode(record.value);
  }
  return marks;
}

void write_marks(const MarksByOrigin& marks, Target& target) {
  for (const auto& [origin, of_origin] : marks) {
    target.write_shared_record(marks_record_kind, origin, of_origin.encode());
  }
}

}  // namespace

void inherit_versions(Snapshot& snapshot, const TableSchema& stored, const TableSchema& table,
                      Target& target) {
  const TableName versions = target.version_table(table);
  target.delete_all(versions, {});
  const auto writer = target.open_table(version_schema(table), versions, Use::load);
  const auto loader = writer->load();
  snapshot.read_versions(stored, [&](Row row) { loader->add(row); });
  loader->finish();
}

void inherit_marks(Snapshot& snapshot, const TableName& table, const TableName& destination,
                   const std::string& capture_id, Target& target) {
  MarksByOrigin marks = lock_marks(target);
  for (auto& [origin, of_origin] : marks) of_origin.tables.erase(destination);
  for (const auto& [origin, stored] : snapshot.read_shared_records(marks_record_kind)) {
    OriginMarks inherited = OriginMarks::decode(stored);
    if (inherited.tables.contains(table)) {
      marks[origin].tables[destination] = inherited.tables[table].as_copied();
    }
  }
  marks[capture_id].tables[destination] = OriginMarks::Table{.through = snapshot.position()}.as_copied();
  write_marks(marks, target);
}

void move_marks(const TableName& staging, const TableName& table, Target& target) {
  MarksByOrigin marks = lock_marks(target);
  for (auto& [origin, of_origin] : marks) {
    of_origin.tables.erase(table);
    if (const auto staged = of_origin.tables.extract(staging)) {
      of_origin.tables[table] = staged.mapped().as_copied();
    }
  }
  write_marks(marks, target);
}

}  // namespace tandem
