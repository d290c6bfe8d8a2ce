#include <gtest/gtest.h>

#include <fstream>

#include "base/text.h"
#include "goldengate/syntax/expansion.h"
#include "goldengate/syntax/names.h"
#include "support.h"

namespace tandem::goldengate::syntax_tests {

// With a bar before each token that begins a line.
std::string spelled(const std::vector<Token>& tokens) {
  return join(tokens, " ", [](const Token& token) {
    std::string shown = token.is_quoted() ? "<" + token.text + ">" : token.text;
    if (token.kind == Token::Kind::secret) shown += "(secret)";
    if (token.kind == Token::Kind::broken) shown += "(broken)";
    return (token.begins_line ? "|" : "") + shown;
  });
}

std::string tokens_in(std::string_view content) {
  Secrets secrets;
  return spelled(read_tokens(content, "e.prm", secrets));
}

TEST(GoldenGateTokens, CommentsAndLineEndingsLeaveNoTrace) {
  EXPECT_EQ(
      tokens_in("\xEF\xBB\xBFTABLE s.t, & -- it's (a remark\r\n  WHERE (a<>1);\rCOMMENT TABLE s.u;\nDDL"),
      "|TABLE s . t , WHERE ( a <> 1 ) ; |DDL");
  EXPECT_EQ(tokens_in("COLS (a,\ncomment, b)"), "|COLS ( a , |comment , b )");
}

TEST(GoldenGateTokens, QuotesKeepTheirContentsAndAnOpenOneIsBroken) {
  EXPECT_EQ(tokens_in(R"(x 'it''s -- ;' "a""b")"), R"(|x <it's -- ;> <a"b>)");
  EXPECT_EQ(tokens_in("x 'open\ny \xff"), "|x (broken) |y (broken)");
}

TEST(GoldenGateTokens, APasswordBecomesNoTokenButANameLikeItDoes) {
  Secrets secrets;
  EXPECT_EQ(spelled(read_tokens("USERID gg, PASSWORD It's(x--, ASMPASSWORD\n\"a b\"", "e.prm", secrets)),
            "|USERID gg , PASSWORD (secret) , ASMPASSWORD (secret)");
  EXPECT_EQ(secrets, (Secrets{"it's(x--", "a b"}));
  EXPECT_EQ(tokens_in("TABLE hr.password, COLS (password, a)"),
            "|TABLE hr . password , COLS ( password , a )");
}

TEST(GoldenGateTokens, ParenthesesNest24DeepAndNoMore) {
  EXPECT_EQ(error_of([] { tokens_in(std::string(24, '(')); }), "");
  EXPECT_EQ(error_of([] { tokens_in("\n" + std::string(25, '(')); }),
            "e.prm:2: parentheses nest more than 24 deep\n  Fix: close them, or simplify the statement");
}

class GoldenGateExpansion : public testing::Test {
 protected:
  GoldenGateExpansion() { local_file_system().make_directory(folder.path + "/dirprm"); }

  void write(const std::string& name, const std::string& content) const {
    std::ofstream(folder.path + "/" + name) << content;
  }

  // The tokens, or the cause of the refusal without the folder.
  std::string expanded(const std::string& content) const {
    write("dirprm/e.prm", content);
    Secrets secrets;
    try {
      return spelled(Expander(local_file_system(), secrets).expand_file(folder.path + "/dirprm/e.prm"));
    } catch (const Error& error) {
      return std::string(error.what()).substr((folder.path + "/dirprm/").size());
    }
  }

  ScratchFolder folder;
};

TEST_F(GoldenGateExpansion, MacrosTakeArgumentsAndUseEachOther) {
  EXPECT_EQ(expanded("MACRO #site BEGIN site = 'north' END;\n"
                     "MACRO #map PARAMS (#name, #more) BEGIN\nMAP s.#name, COLMAP (#more);\nEND;\n"
                     "#MAP (t, {#site (), a = b})"),
            "|MAP s . t , COLMAP ( site = <north> , a = b ) ;");
}

TEST_F(GoldenGateExpansion, IncludesAreLookedForBesideTheFileAndInItsParent) {
  write("dirprm/near.inc", "near");
  write("above.inc", "above");
  EXPECT_EQ(expanded("INCLUDE ./dirprm/near.inc\nOBEY above.inc\nINCLUDE gone"),
            "|near |above |INCLUDE gone");
}

TEST_F(GoldenGateExpansion, BrokenMacrosAndEndlessNestingAreRefusedByLine) {
  EXPECT_EQ(expanded("\nMACRO #m BEGIN x"), "e.prm:2: the macro has no END;");
  EXPECT_EQ(expanded("MACRO #m PARAMS (#a) BEGIN x END;\n#m (1, 2)"), "e.prm:2: the macro takes 1 argument");
  EXPECT_EQ(expanded("MACRO #m BEGIN #m END;\n\n#m"), "e.prm:3: includes and macros nest more than 16 deep");
  EXPECT_EQ(expanded("INCLUDE e.prm"), "e.prm:1: includes and macros nest more than 16 deep");
}

TEST_F(GoldenGateExpansion, AFileMustBeTextOfAtMostOneMegabyte) {
  EXPECT_EQ(expanded("--" + std::string(mebibyte - 2, 'x')), "");
  EXPECT_TRUE(expanded("--" + std::string(mebibyte - 1, 'x')).starts_with("e.prm is larger than 1"));
  EXPECT_EQ(expanded({"E\0X\0", 4}), "e.prm is UTF-16, or not text");
}

ObjectName name_in(std::string_view content) {
  Secrets secrets;
  const std::vector<Token> tokens = read_tokens(content, "e.prm", secrets);
  Cursor cursor(tokens, {});
  return read_object_name(cursor);
}

TEST(GoldenGateNames, APatternTakesAnyCaseWhereTheCaseIsInDoubt) {
  const auto pattern = [](const char* engine, const char* name) {
    return Spelling(engine).pattern(name_in(name));
  };
  EXPECT_EQ(pattern("postgresql", R"("HR"."Emp")"), "HR.Emp");
  EXPECT_EQ(pattern("postgresql", "PDB.HR.Emp"), "hr.emp");
  EXPECT_EQ(pattern("postgresql", "HR.TMP_*"), R"(re:(?i)hr\.tmp_.*)");
  EXPECT_EQ(pattern("mysql", "HR.EMP"), R"(re:(?i)hr\.emp)");
  EXPECT_EQ(pattern("", "HR.EMP"), "hr.emp");
  EXPECT_EQ(pattern("", "HR.Emp"), R"(re:(?i)hr\.emp)");
}

TEST(GoldenGateNames, WildcardsCoverAndOverlapOnlyWhatTheyCouldMatch) {
  EXPECT_TRUE(name_in("HR.E*").covers(name_in("hr.emp")));
  EXPECT_FALSE(name_in("hr.emp").covers(name_in("hr.e*")));
  EXPECT_FALSE(name_in("hr.e?").covers(name_in("hr.e*")));
  EXPECT_TRUE(name_in("hr.a*").overlaps(name_in("hr.*z")));
  EXPECT_FALSE(name_in("hr.a*").overlaps(name_in("hr.b*")));
  EXPECT_FALSE(name_in("one.hr.a").overlaps(name_in("two.hr.a")));
}

}  // namespace tandem::goldengate::syntax_tests
