#include "publish/event_writer.h"

#include "engines/mysql/mysql.h"
#include "model/message.h"
#include "publish/recording.h"

namespace tandem::publish_tests::events {

using Values = std::vector<Value>;

class EventWriterTest : public testing::Test {
 protected:
  EventWriter new_writer() { return {format, source_of(postgres::engine()), outlet, clock}; }

  // One transaction. Returns each event's key, change and header.
  Lines write(Operation operation, const Values& before, const Values& after) {
    outlet.sent.clear();
    const auto schema = std::make_shared<const TableSchema>(table);
    EventWriter writer = new_writer();
    writer.begin(header);
    writer.add({operation, &schema, before, after});
    writer.commit();
    Lines lines;
    for (const Recorded& event : outlet.sent)
      lines.push_back(event.key + " " + event.change() + " " + event.header);
    return lines;
  }

  static SharedSchema named(const std::string& name) {
    TableSchema other = *two_columns();
    other.name.name = name;
    return std::make_shared<const TableSchema>(other);
  }

  EventFormat format{.prefix = "shop"};
  TableSchema table = *two_columns();
  TransactionHeader header{.position = {77}, .commit_time_us = 1'700'000'000'654'321, .source_id = 5};
  Values one = {integer("1"), text("a")};
  Values key_of_one = {integer("1"), Value()};
  RecordingOutlet outlet;
  SteppingClock clock;
};

TEST_F(EventWriterTest, AnInsertHasDebeziumsWholeEnvelope) {
  write(Operation::insert, {}, one);
  ASSERT_EQ(outlet.sent.size(), 1U);
  EXPECT_EQ(outlet.sent[0].topic, "shop.public.t");
  EXPECT_EQ(outlet.sent[0].key, R"({"id":1})");
  EXPECT_EQ(outlet.sent[0].value,
            R"({"before":null,"after":{"id":1,"v":"a"},"source":{"version":"3.7.1.Final",)"
            R"("connector":"postgresql","name":"shop","ts_ms":1700000000654,"snapshot":"false","db":"north",)"
            R"("sequence":"[null,\"77\"]","ts_us":1700000000654321,"ts_ns":1700000000654321000,)"
            R"("schema":"public","table":"t","txId":5,"lsn":77,"xmin":null,"origin":null,"origin_lsn":null},)"
            R"("transaction":null,"op":"c","ts_ms":1700000009123,"ts_us":1700000009123456,)"
            R"("ts_ns":1700000009123456000})");
}

TEST_F(EventWriterTest, AnUpdateShowsTheOldRowOnlyIfWholeRowsAreLogged) {
  const Values after = {integer("1"), Value::null()};
  EXPECT_EQ(write(Operation::update, key_of_one, after), Lines{R"({"id":1} u null {"id":1,"v":null} -)"});
  table.before_image = BeforeImage::all;
  EXPECT_EQ(write(Operation::update, one, after),
            Lines{R"({"id":1} u {"id":1,"v":"a"} {"id":1,"v":null} -)"});
}

TEST_F(EventWriterTest, OnlyADeleteWithAKeyGetsATombstone) {
  const std::string erased = R"({"id":1} d {"id":1,"v":null} null -)";
  EXPECT_EQ(write(Operation::erase, key_of_one, {}), (Lines{erased, R"({"id":1} tombstone -)"}));
  EXPECT_EQ(write(Operation::truncate, {}, {}), Lines{"- t null null -"});
  format.has_tombstones = false;
  EXPECT_EQ(write(Operation::erase, key_of_one, {}), Lines{erased});
  format.has_tombstones = true;
  table.key.clear();
  EXPECT_EQ(write(Operation::erase, one, {}), Lines{R"(- d {"id":1,"v":"a"} null -)"});
}

TEST_F(EventWriterTest, AChangeOfKeyIsADeleteAndACreateThatNameEachOther) {
  EXPECT_EQ(write(Operation::update, key_of_one, {integer("2"), text("a")}),
            (Lines{R"({"id":1} d {"id":1,"v":null} null __debezium.newkey={"id":2})",
                   R"({"id":1} tombstone __debezium.newkey={"id":2})",
                   R"({"id":2} c null {"id":2,"v":"a"} __debezium.oldkey={"id":1})"}));
}

TEST_F(EventWriterTest, AValueThatTheLogLacksIsThePlaceholderOrComesFromTheOldRow) {
  EXPECT_EQ(write(Operation::update, {}, key_of_one),
            Lines{R"({"id":1} u null {"id":1,"v":"__debezium_unavailable_value"} -)"});
  table.columns[1] = {"v", LogicalType::bytes, "bytea"};
  EXPECT_EQ(write(Operation::update, {}, key_of_one),
            Lines{R"({"id":1} u null {"id":1,"v":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="} -)"});
  table.columns[1] = {"v", LogicalType::other, "text[]"};
  EXPECT_EQ(write(Operation::update, {}, key_of_one),
            Lines{R"({"id":1} u null {"id":1,"v":["__debezium_unavailable_value"]} -)"});
  table = *two_columns();
  table.before_image = BeforeImage::all;
  EXPECT_EQ(write(Operation::update, one, key_of_one),
            Lines{R"({"id":1} u {"id":1,"v":"a"} {"id":1,"v":"a"} -)"});
}

TEST_F(EventWriterTest, ALargeKeyThatTheLogLeavesOutIsNoChangeOfKey) {
  table.key = {1, 0};
  EXPECT_EQ(write(Operation::update, one, key_of_one),
            Lines{R"({"v":"a","id":1} u null {"id":1,"v":"a"} -)"});
}

TEST_F(EventWriterTest, AValueThatCannotBeWrittenNamesItsRowAndSendsNothing) {
  table.columns[1] = {"v", LogicalType::other, "date[]"};
  EXPECT_EQ(between(error_of([&] { write(Operation::update, {}, key_of_one); }), "", "\n"),
            R"(the log lacks the unchanged large value in the column "v" of public.t, where id = 1, )"
            "and its type has no placeholder");
  table.columns[1] = {"v", LogicalType::date, "date"};
  EXPECT_EQ(between(error_of([&] {
                      write(Operation::insert, {}, {integer("4"), text("infinity")});
                    }),
                    "", "\n"),
            R"(an event cannot hold 'infinity' in the column "v" of public.t, where id = 4)");
  EXPECT_TRUE(outlet.sent.empty());
}

TEST_F(EventWriterTest, SchemasWrapKeysAndRequireOnlyKeyColumns) {
  format.has_schemas = true;
  write(Operation::insert, {}, one);
  const Recorded& event = outlet.sent.at(0);
  EXPECT_EQ(event.key,
            R"({"schema":{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}],)"
            R"("optional":false,"name":"shop.public.t.Key"},"payload":{"id":1}})");
  EXPECT_EQ(between(event.value, R"({"schema":{"type":"struct","fields":[)", R"(,"field":"before")"),
            R"({"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"},)"
            R"({"type":"string","optional":true,"field":"v"}],"optional":true,"name":"shop.public.t.Value")");
  EXPECT_TRUE(event.value.ends_with(R"("ts_ns":1700000009123456000}})"));
}

TEST_F(EventWriterTest, TransactionMarkersCountEventsByTableAndSkipEmptyTransactions) {
  format.has_transactions = true;
  const SharedSchema first = named("a");
  const SharedSchema second = named("b");
  EventWriter writer = new_writer();
  writer.begin({.position = {70}});
  writer.commit();
  writer.begin(header);
  for (const SharedSchema* schema : {&first, &second, &first})
    writer.add({Operation::insert, schema, {}, one});
  writer.commit();

  Lines lines;
  for (const Recorded& event : outlet.sent) {
    lines.push_back(event.topic == "shop.transaction" ? event.key + event.value
                                                      : between(event.value, R"("transaction":{)", "}"));
  }
  const std::string end =
      R"({"id":"5:77"}{"status":"END","id":"5:77","event_count":3,"data_collections":[)"
      R"({"data_collection":"public.a","event_count":2},{"data_collection":"public.b","event_count":1}],)"
      R"("ts_ms":1700000000654})";
  const std::string begin =
      R"({"id":"5:77"}{"status":"BEGIN","id":"5:77","event_count":null,"data_collections":null,)"
      R"("ts_ms":1700000000654})";
  EXPECT_EQ(lines, (Lines{begin, R"("id":"5:77","total_order":1,"data_collection_order":1)",
                          R"("id":"5:77","total_order":2,"data_collection_order":1)",
                          R"("id":"5:77","total_order":3,"data_collection_order":2)", end}));
}

TEST_F(EventWriterTest, SnapshotMarkersTellTheEndsOfEachTableAndOfTheWhole) {
  EventWriter writer = new_writer();
  writer.begin_snapshot({77});
  for (const SharedSchema& schema : {named("a"), named("b")}) {
    for (const char* id : {"1", "2", "3"}) writer.add_read(schema, Values{integer(id), text("x")});
  }
  writer.end_snapshot();
  Lines lines;
  for (const Recorded& event : outlet.sent) {
    lines.push_back(event.topic + event.key + between(event.value, R"("snapshot":")", "\""));
  }
  EXPECT_EQ(lines, (Lines{R"(shop.public.a{"id":1}first)", R"(shop.public.a{"id":2}true)",
                          R"(shop.public.a{"id":3}last_in_data_collection)",
                          R"(shop.public.b{"id":1}first_in_data_collection)", R"(shop.public.b{"id":2}true)",
                          R"(shop.public.b{"id":3}last)"}));
}

TEST_F(EventWriterTest, AMessageGoesToItsOwnTopicInBase64) {
  const MessageNote note({.topic = "paid", .payload = "hi"});
  EventWriter writer = new_writer();
  writer.begin(header);
  writer.add(note.change());
  const Recorded& event = outlet.sent.at(0);
  EXPECT_EQ(event.topic, "shop.message");
  EXPECT_EQ(event.key, R"({"prefix":"paid"})");
  EXPECT_EQ(between(event.value, R"("message":)", "\n"), R"({"prefix":"paid","content":"aGk="}})");
}

TEST_F(EventWriterTest, ATopicHasOnlyCharactersThatKafkaTakes) {
  EXPECT_EQ(new_writer().topic_of({"public", "our café-2"}), "shop.public.our_caf_-2");
  EXPECT_EQ(new_writer().topic_of({"public", std::string(300, 'x')}).size(), 249U);
  EXPECT_EQ(EventWriter(format, source_of(mysql::engine()), outlet, clock).topic_of({"public", "t"}),
            "shop.north.t");
}

}  // namespace tandem::publish_tests::events
