#include <gmock/gmock.h>

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/capture/pgoutput_decoder.h"
#include "engines/postgres/capture/resume_filter.h"
#include "engines/postgres/client/values.h"
#include "engines/postgres/installed/schema_log.h"
#include "support.h"

namespace tandem::postgres {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> drained(TransactionSpool& spool) {
  std::vector<std::string> messages;
  spool.scan([&](std::string_view message) { messages.emplace_back(message); });
  spool.clear();
  return messages;
}

TEST(TransactionSpool, ARollbackDropsInnerSubtransactionsEvenAcrossWraparound) {
  const ScratchFolder folder;
  for (const uint32_t top : {100U, 0xfffffffeU}) {
    TransactionSpool spool(local_file_system(), folder.path);
    const auto add = [&](uint32_t offset, const char* body) {
      spool.enter(top + offset);
      spool.add('I', body);
    };
    add(0, "top");
    add(1, "released");
    spool.park();
    add(3, "inner");
    add(2, "outer");
    spool.roll_back(top + 2);
    add(0, "after");
    spool.roll_back(top + 9);
    EXPECT_THAT(drained(spool), ElementsAre("Itop", "Ireleased", "Iafter"));
  }
}

TEST(TransactionSpool, MessagesLargerThanItsMemoryKeepTheirOrder) {
  const ScratchFolder folder;
  TransactionSpool spool(local_file_system(), folder.path);
  std::vector<std::string> messages;
  for (const size_t size : {10, 3'000'000, 700'000, 700'000, 0}) {
    messages.push_back("U" + std::string(size, 'x'));
    spool.add('U', messages.back().substr(1));
  }
  EXPECT_TRUE(drained(spool) == messages);
  EXPECT_THAT(drained(spool), ElementsAre());
}

TEST(PgoutputDecoder, WhatItDoesNotUnderstandIsNeverPassedOver) {
  const auto error_from = [](std::initializer_list<std::string> messages) {
    PgoutputDecoder decoder({}, local_file_system(), "", {});
    Transcript sink;
    return error_of([&] {
      for (const std::string& message : messages) decoder.feed(message, sink);
    });
  };
  const std::string fields(25, 0);
  EXPECT_THAT(error_from({"Z"}), HasSubstr("unknown"));
  EXPECT_THAT(error_from({"I" + fields}), HasSubstr("out of place"));
  EXPECT_THAT(error_from({"c" + fields}), HasSubstr("never began"));
  EXPECT_THAT(error_from({"B" + fields, "I" + fields, "C" + fields}), HasSubstr("never described"));
  EXPECT_THAT(error_from({"B"}), HasSubstr("ends too early"));
}

class ResumeFilterTest : public testing::Test {
 protected:
  ResumeFilterTest() {
    filter.deliver_to(sink);
    filter.restart_from({5});
  }

  void send(uint64_t position) {
    filter.begin({.position = {position}});
    filter.commit();
  }

  CaptureSetup setup;
  Transcript sink;
  // The trail's last commit is at 20, and it has been told that there is nothing else up to 30.
  ResumeFilter filter{{{30}, "20"}, setup};
};

TEST_F(ResumeFilterTest, DropsWhatTheTrailHas) {
  for (const uint64_t position : {10, 20, 31}) send(position);
  filter.pass({40});
  EXPECT_THAT(sink.lines, ElementsAre("begin 31", "commit"));
  EXPECT_EQ(filter.checkpoint().position, Position{40});
  EXPECT_EQ(filter.checkpoint().token, "31 1");
}

TEST_F(ResumeFilterTest, NoticesAHistoryWithoutTheLastCommit) {
  EXPECT_THROW(filter.pass({20}), Error);
  EXPECT_THROW(send(31), Error);
}

TEST_F(ResumeFilterTest, NoticesACommitWhereThereWasNone) {
  send(20);
  EXPECT_THROW(send(25), Error);
}

TEST(Values, CopyLinesComeBack) {
  TableSchema table = *two_columns();
  table.columns.push_back({"b", LogicalType::bytes});
  const std::vector<Value> row = {Value::null(), text("\\N\t\n\r\\."), Value(Value::Form::bytes, "\\\t")};
  std::string line;
  append_copy_line(line, row);
  EXPECT_EQ(line, "\\N\t\\\\N\\t\\n\\r\\\\.\t\\\\x5c09\n");
  EXPECT_TRUE(std::ranges::equal(CopyLineDecoder(table).decode(line), row));
}

TEST(SchemaLog, ANoteThatLacksAPartIsRefused) {
  const auto error_from = [](const char* note) {
    const std::vector<Value> row = {text("1"), text(note)};
    return error_of([&] { read_schema_log({.after = row}, "", [](const Change&) {}); });
  };
  EXPECT_THAT(error_from("W"), HasSubstr("names no table"));
  EXPECT_THAT(error_from("#"), HasSubstr("has no definition"));
  EXPECT_THAT(error_from(">'kind''table'"), HasSubstr("cannot read"));
}

TEST(Values, BytesInAnotherFormatAreRefused) {
  std::string storage;
  for (const char* sent : {"\\000a", "\\x0", "\\xzz", ""}) {
    EXPECT_THAT(error_of([&] { decode_value(LogicalType::bytes, sent, storage); }), HasSubstr("not in hex"));
  }
}

TEST(TargetTable, OnlyTypesThatCannotChangeAValueAreAccepted) {
  const auto holds = [](const char* from, const char* to) {
    return holds_exactly({.native_type = from}, to);
  };
  EXPECT_TRUE(holds("character varying(5)", "text"));
  EXPECT_TRUE(holds("numeric(10,2)", "numeric(8,3)"));
  EXPECT_TRUE(holds("timestamp(3) with time zone", "timestamp with time zone"));
  EXPECT_TRUE(holds_exactly({.type = LogicalType::integer, .native_type = "bigint"}, "integer"));
  EXPECT_FALSE(holds("text", "character varying(5)"));
  EXPECT_FALSE(holds("text", "character(5)"));
  EXPECT_FALSE(holds("numeric", "numeric(30,10)"));
  EXPECT_FALSE(holds("timestamp with time zone", "timestamp without time zone"));
  EXPECT_FALSE(holds("double precision", "real"));
  EXPECT_FALSE(holds("json", "jsonb"));
  EXPECT_FALSE(holds_exactly({.type = LogicalType::integer, .native_type = "bigint"}, "numeric(5,-2)"));
}

}  // namespace
}  // namespace tandem::postgres
