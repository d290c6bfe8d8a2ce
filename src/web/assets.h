#pragma once

#include <span>
#include <string_view>

namespace tandem {

struct Asset {
  std::string_view name;
  std::string_view contents;
};

// The files of assets/, which the build embeds.
std::span<const Asset> dashboard_assets();

}  // namespace tandem
