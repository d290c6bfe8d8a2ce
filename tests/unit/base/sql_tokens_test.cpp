#include "base/sql_tokens.h"

#include <gtest/gtest.h>

namespace tandem {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view statement, SqlFlavour flavour) {
  Words words;
  for (const SqlToken& token : tokenize_sql(statement, flavour)) words.push_back(token.unquoted());
  return words;
}

TEST(SqlTokens, QuotesHideWhatIsInThem) {
  EXPECT_EQ(words_of(R"(a 'it''s -- b' "c""/*")", SqlFlavour::standard), (Words{"a", "it's -- b", "c\"/*"}));
  EXPECT_EQ(words_of("[a b] `c``d`", SqlFlavour::sqlite), (Words{"a b", "c`d"}));
}

TEST(SqlTokens, OnlyStandardCommentsNest) {
  EXPECT_EQ(words_of("/* /* */ a -- */ b", SqlFlavour::standard), Words{"b"});
  EXPECT_EQ(words_of("/* /* */ a -- */ b", SqlFlavour::sqlite), Words{"a"});
}

TEST(SqlEditor, KeepsWhatLiesBetweenItsReplacements) {
  SqlEditor editor("on  a.b /* why */ (c)", SqlFlavour::standard);
  editor.replace(1, 3, "x");
  editor.replace(5, 5, "y");
  EXPECT_EQ(editor.text(), "on  x /* why */ (y)");
}

}  // namespace
}  // namespace tandem
