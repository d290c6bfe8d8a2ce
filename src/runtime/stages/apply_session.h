#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "copy/copy_plan.h"
#include "copy/table_loader.h"
#include "runtime/plan/apply_role.h"
#include "schema/schema_builder.h"
#include "trail/capture_link.h"

namespace tandem {

// What an apply's initial copy and its loop share. A session lasts while the set of tables to apply stays the
// same; when that changes, the stage starts a new one from what the target has stored.
struct ApplySession {
  // Connects to the target. The references must outlive it.
  ApplySession(const Setup& setup, const ApplyConfig& apply, CaptureLink& link, ProgressBoard& board,
               Clock& clock, std::stop_token stop);

  std::unique_ptr<Source> connect_source(const std::stop_token& token) const {
    return setup.open_source(setup.config().capture(apply.trail), apply.name, token);
  }
  LoadSettings load_settings() const { return {apply.copy_bytes_per_second, &clock, &board}; }
  // Whether the manifest, the rules or the recopy requests have changed since the session began.
  bool is_outdated() const;

  const Setup& setup;
  const ApplyConfig& apply;
  CaptureLink& link;
  ProgressBoard& board;
  Clock& clock;
  std::stop_token stop;
  ApplyRole role;
  StageFolder folder;
  Trail trail;
  std::optional<uint64_t> digest;
  std::unique_ptr<Target> target;
  WriterPool pool;
  CopyRecords records;

  // The initial copy sets these.
  FencingToken fencing_token;
  CopyGoal goal;
  std::optional<SchemaBuilder> builder;
};

// Where the loop takes over from the initial copy.
struct ApplyStart {
  Position position;
  // The tables whose rows have versions.
  std::vector<TableSchema> versioned;
};

// Takes over the target, plans what must be copied, and makes the first copy if there has been none. Nothing
// if the session became outdated meanwhile.
std::optional<ApplyStart> run_initial_copy(ApplySession& session);
// Applies the trail, and puts later copies in place. Returns when a new session is needed.
void run_apply_loop(ApplySession& session, ApplyStart start);

}  // namespace tandem
