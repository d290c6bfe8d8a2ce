// engines/ has one folder for each kind of database, each behind the interfaces of connector/.
#pragma once

namespace tandem {

// Those that Tandem is built with. This is the one place that lists them.
void register_engines();

}  // namespace tandem
