#pragma once

#include <memory>
#include <stop_token>

#include "connector/portability.h"
#include "connector/schema_reader.h"
#include "connector/source.h"
#include "connector/target.h"
#include "connector/viewer.h"
#include "connector/write_watch.h"
#include "model/settings/database_url.h"
#include "model/schema_map.h"

namespace tandem::sqlite {

std::unique_ptr<Source> open_source(const DatabaseUrl& url, const CaptureSetup& setup,
                                    const std::stop_token& stop);
// For people: what holds the source's changes for that capture.
std::string describe_log_holder(const CaptureSetup& setup);
std::unique_ptr<Target> open_target(const DatabaseUrl& url, const std::string& apply_id,
                                    const std::stop_token& stop);

std::unique_ptr<Viewer> open_viewer(const DatabaseUrl& url, const std::stop_token& stop);
std::unique_ptr<SchemaReader> open_schema_reader(const DatabaseUrl& url, const std::stop_token& stop);
std::unique_ptr<WriteWatch> open_write_watch(const DatabaseUrl& url, const std::string& apply_id,
                                             const std::stop_token& stop);

std::vector<Definition> remap(const Definition& object, const SchemaMap& map);
const Portability& portability();

}  // namespace tandem::sqlite
