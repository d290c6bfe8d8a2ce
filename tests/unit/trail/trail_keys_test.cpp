#include "trail/trail_keys.h"

#include <gtest/gtest.h>

namespace tandem {
namespace {

TEST(BlockCipher, OpensOnlyAnUnchangedBlockInItsOwnPlace) {
  const BlockCipher cipher(std::string(32, 'k'));
  std::string stored = "a secret";
  cipher.encrypt(stored, 0, "here");
  EXPECT_EQ(stored.find("secret"), std::string::npos);

  std::string plain;
  ASSERT_TRUE(cipher.decrypt(stored, "here", plain));
  EXPECT_EQ(plain, "a secret");
  EXPECT_FALSE(cipher.decrypt(stored, "there", plain));
  EXPECT_FALSE(BlockCipher(std::string(32, 'l')).decrypt(stored, "here", plain));
  for (size_t at = 0; at < stored.size(); ++at) {
    std::string changed = stored;
    ++changed[at];
    EXPECT_FALSE(cipher.decrypt(changed, "here", plain)) << at;
    EXPECT_FALSE(cipher.decrypt(stored.substr(0, at), "here", plain)) << at;
  }
}

}  // namespace
}  // namespace tandem
