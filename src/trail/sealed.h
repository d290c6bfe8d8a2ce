#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tandem {

constexpr uint32_t trail_format_version = 1;

// Magic, version, size and checksum.
constexpr size_t seal_bytes = 24;

// Wraps a small payload, such as a header or a cursor, with its kind, format version and checksum. `magic`
// has 8 bytes.
std::string seal(std::string_view magic, std::string_view payload);

// The payload at the start of `bytes`, or nothing if it is damaged. Throws if it is whole but of a
// newer format; `path` is for that message.
std::optional<std::string_view> unseal(std::string_view magic, std::string_view bytes,
                                       const std::string& path);

[[noreturn]] void fail_damaged(const std::string& path, std::string_view what);

}  // namespace tandem
