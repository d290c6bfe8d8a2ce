#pragma once

#include <string_view>

namespace tandem::sqlite {

constexpr std::string_view encrypted_suffix = ".tandem-scratch";

// The name of a VFS that works like the default, but encrypts temporary files and those whose names end in
// `encrypted_suffix`. Only the connection that writes such a file can read it.
const char* scratch_vfs();

}  // namespace tandem::sqlite
