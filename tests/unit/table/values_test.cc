#include <arrow/array/array_binary.h>

#include "cowl/schema.h"
#include "format/checks.h"
#include "table/buckets.h"
#include "table/columns.h"
#include "table/convert.h"
#include "table/key_generator.h"
#include "table/key_style.h"

namespace cowl {
namespace {

TypePtr Type(const std::string& name) { return Must(ParseType(name)); }

Result<ArrayPtr> Input(const TypePtr& from, const std::string& json, const std::string& column) {
  // A slice, so that a conversion that forgets the offset shows.
  const ArrayPtr values = Values(from, "[null," + json.substr(1))->Slice(1);
  return ConvertInput(values, *Must(ParseSchema("c " + column))->field(0));
}

MATCHER_P2(FailsAt, row, words, "") {
  *result_listener << ErrorOf(arg) << " in row " << RowOf(arg.status()).value_or(-1);
  return RowOf(arg.status()) == row && ErrorOf(arg).find(words) != std::string::npos;
}

TEST(Schema, SparksSpellingGoesBothWays) {
  const std::string name = "struct<a:array<map<string,decimal(12,3)>>,b:timestamp_ntz,c:timestamp,d:bigint>";
  EXPECT_EQ(TypeName(*Type(name)), name);
  const SchemaPtr schema = Must(ParseSchema("ID Long NOT NULL, `a``b` varchar(5) comment 'it''s'"));
  EXPECT_FALSE(schema->field(0)->nullable());
  EXPECT_EQ(schema->field(1)->name(), "a`b");
  EXPECT_THAT(schema->field(1)->ToString(true), HasSubstr("it's"));
  EXPECT_THAT(ErrorOf(ParseSchema("a strng")), HasSubstr("did you mean 'string'"));
  EXPECT_THAT(ErrorOf(ParseSchema("a int b int")), HasSubstr("position 7"));
  EXPECT_THAT(ErrorOf(ParseSchema("a int, A int")), HasSubstr("twice"));
  EXPECT_THAT(ErrorOf(ParseType("decimal(39,0)")), HasSubstr("38"));
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "array<";
  EXPECT_THAT(ErrorOf(ParseType(deep)), HasSubstr("too deeply"));
}

TEST(Schema, StorableTypes) {
  const auto stored = [](const TypePtr& type, const std::string& name = "c") {
    const auto schema = StorableSchema(*arrow::schema({arrow::field(name, type)}));
    return schema.ok() ? TypeName(*(*schema)->field(0)->type()) : ErrorOf(schema);
  };
  EXPECT_EQ(stored(arrow::uint16()), "int");
  EXPECT_EQ(stored(arrow::uint64()), "decimal(20,0)");
  EXPECT_EQ(stored(arrow::timestamp(arrow::TimeUnit::NANO, "Asia/Tokyo")), "timestamp");
  EXPECT_EQ(stored(arrow::large_list(arrow::dictionary(arrow::int8(), arrow::utf8_view()))), "array<string>");
  EXPECT_THAT(stored(arrow::map(arrow::int32(), arrow::utf8())), HasSubstr("string keys"));
  EXPECT_THAT(stored(arrow::int32(), "a b"), HasSubstr("'a b'"));
  EXPECT_THAT(stored(arrow::duration(arrow::TimeUnit::SECOND)), HasSubstr("cannot store"));
}

TEST(Convert, TextIsParsed) {
  const auto text = [](const std::string& json, const std::string& type) {
    return Input(arrow::utf8(), json, type);
  };
  EXPECT_THAT(Must(text(R"([" +5 ", "7.0", "1e3", null])", "int")), Holds("[5, 7, 1000, null]"));
  EXPECT_THAT(Must(text(R"(["-1.5", "1.500", ".01"])", "decimal(3,2)")),
              Holds(R"(["-1.50", "1.50", "0.01"])"));
  EXPECT_THAT(Must(text(R"(["TRUE", "0"])", "boolean")), Holds("[true, false]"));
  EXPECT_THAT(Must(text(R"(["1969-12-31", "1970-1-3 00:00:00"])", "date")), Holds("[-1, 2]"));
  EXPECT_THAT(Must(text(R"(["1970-01-01T01:00:00.5+01:00", "1970-01-01 09:00 Asia/Tokyo"])", "timestamp")),
              Holds("[500000, 0]"));
  EXPECT_THAT(text(R"(["1", "2147483648"])", "int"),
              FailsAt(1, "column 'c': '2147483648' does not fit the type int"));
  EXPECT_THAT(text(R"(["1.5"])", "bigint"), FailsAt(0, "1.5"));
  EXPECT_THAT(text(R"(["9.99", "1.005"])", "decimal(3,2)"), FailsAt(1, "1.005"));
  EXPECT_THAT(text(R"(["10"])", "decimal(3,2)"), FailsAt(0, "10"));
  EXPECT_THAT(text(R"(["2023-02-29"])", "date"), FailsAt(0, "2023-02-29"));
  EXPECT_THAT(text(R"(["1e39"])", "float"), FailsAt(0, "1e39"));
}

TEST(Convert, NumbersAndTimesMustFit) {
  EXPECT_THAT(Must(Input(arrow::int64(), "[1, -99]", "decimal(4,2)")), Holds(R"(["1.00", "-99.00"])"));
  EXPECT_THAT(Must(Input(arrow::float64(), "[0.1, 12.34]", "decimal(4,2)")), Holds(R"(["0.10", "12.34"])"));
  EXPECT_THAT(Must(Input(arrow::date32(), "[1, null]", "timestamp")), Holds("[86400000000, null]"));
  EXPECT_THAT(Input(arrow::int64(), "[1, 2, 3, 4, 5000000000, 6, 6000000000]", "int"),
              FailsAt(4, "5000000000"));
  EXPECT_THAT(Input(arrow::int64(), "[1, 100]", "decimal(4,2)"), FailsAt(1, "100"));
  EXPECT_THAT(Input(Type("decimal(6,2)"), R"(["1.00", "1000.00"])", "decimal(4,2)"), FailsAt(1, "1000.00"));
  EXPECT_THAT(Input(arrow::float64(), "[1, 2.5]", "int"), FailsAt(1, "2.5"));
  EXPECT_THAT(Input(arrow::float64(), "[0.1, 1e300]", "float"), FailsAt(1, "float"));
  EXPECT_THAT(Input(arrow::timestamp(arrow::TimeUnit::NANO), "[1000, 1001]", "timestamp"),
              FailsAt(1, "001001"));
  EXPECT_THAT(Input(arrow::int32(), "[null, 1]", "date"), FailsAt(1, "int cannot become date"));
  EXPECT_THAT(Input(arrow::int32(), "[1, null]", "int not null"), FailsAt(1, "cannot be null"));
}

TEST(Convert, InvalidUtf8IsRefused) {
  const StringsPtr text = Must(MakeStrings({"é", "\xC3", "\xA9"}));
  EXPECT_THAT(ConvertInput(text, arrow::Field("c", arrow::utf8())), FailsAt(1, "UTF-8"));
}

TEST(Convert, NestedValuesGoByNameAndReportTheirOwnRow) {
  const TypePtr given = arrow::large_list(Type("struct<B:string,a:bigint>"));
  const std::string column = "array<struct<a:int not null,b:string,c:date>>";
  EXPECT_THAT(Must(Input(given, R"([[{"a": 1, "B": "x"}, null], null, []])", column)),
              Holds(R"([[{"a": 1, "b": "x"}, null], null, []])"));
  EXPECT_THAT(Input(given, R"([[{"a": 1}, {"a": 2}], [], [{"a": null}]])", column),
              FailsAt(2, "'c.element.a' cannot be null"));
  EXPECT_THAT(Input(Type("map<string,string>"), R"([[["k", "1"]], [["k", "x"]]])", "map<string,int>"),
              FailsAt(1, "'c.value'"));
  EXPECT_THAT(ErrorOf(Input(Type("struct<a:int,z:int>"), "[null]", "struct<a:int>")), HasSubstr("'c.z'"));
}

TEST(Convert, StoredValuesFollowJavasPromotions) {
  const auto stored = [](const TypePtr& from, const std::string& json, const std::string& to) {
    const ArrayPtr result = Must(ConvertStored(Values(from, json), Type(to)));
    EXPECT_TRUE(result->type()->Equals(Type(to), /*check_metadata=*/true));
    return result;
  };
  EXPECT_THAT(stored(arrow::float32(), "[0.1]", "double"), Holds("[0.1]"));
  EXPECT_THAT(stored(arrow::float64(), "[1e10, 1]", "string"), Holds(R"(["1.0E10", "1.0"])"));
  EXPECT_THAT(stored(arrow::float64(), "[1.005]", "decimal(4,2)"), Holds(R"(["1.01"])"));
  EXPECT_THAT(stored(arrow::int64(), "[9007199254740993]", "double"), Holds("[9007199254740992]"));
  EXPECT_THAT(stored(arrow::timestamp(arrow::TimeUnit::NANO), "[-1]", "timestamp"), Holds("[-1]"));
  EXPECT_THAT(stored(arrow::list(arrow::int32()), "[[1]]", "array<int>"), Holds("[[1]]"));
  EXPECT_THAT(stored(Type("struct<gone:int,a:int>"), "[[1, 2]]", "struct<a:bigint,b:int>"),
              Holds("[[2, null]]"));
}

/// A table's key generator, from settings without the prefix "hoodie.".
struct Keys {
  Keys(const std::string& columns, const Settings& settings) : schema(Must(ParseSchema(columns))) {
    Settings stored = {{"hoodie.table.version", "9"}};
    for (const auto& [name, value] : settings) stored["hoodie." + name] = value;
    config = Must(TableConfig::Parse({}, stored));
  }

  BatchPtr Rows(const std::string& json) const {
    return Must(arrow::RecordBatch::FromStructArray(Values(arrow::struct_(schema->fields()), json)));
  }
  Result<StringsPtr> Of(const std::string& json,
                        const std::optional<std::string>& stored_key = std::nullopt) const {
    ARROW_ASSIGN_OR_RAISE(const auto generator, KeyGenerator::Make(config, *schema, stored_key));
    return generator.Keys(*Rows(json));
  }
  Result<std::vector<std::string>> Paths(const std::string& json,
                                         const std::vector<std::string>& stored = {}) const {
    const auto generator = Must(KeyGenerator::Make(config, *schema, std::nullopt, stored));
    ARROW_ASSIGN_OR_RAISE(const Partitioning partitioning, generator.Partitions(*Rows(json)));
    std::vector<std::string> paths;
    for (const int32_t i : partitioning.of_row) paths.push_back(partitioning.paths[i]);
    return paths;
  }
  std::string ValuesAt(const std::string& path) const {
    std::string text;
    for (const auto& value : PartitionValues(config, *schema, path))
      text += value.column + "=" + value.value->ToString() + ";";
    return text;
  }

  SchemaPtr schema;
  TableConfig config;
};

const std::string kKey = "table.recordkey.fields";
const std::string kPartition = "table.partition.fields";
const std::string kHiveStyle = "datasource.write.hive_style_partitioning";

TEST(Keys, ValuesAreSpelledAsJavaSpellsThem) {
  const auto keys = [](const std::string& type, const std::string& json) {
    return Must(Keys("k " + type, {{kKey, "k"}}).Of(json));
  };
  EXPECT_THAT(
      keys("double", "[[1], [-0.0], [0.001], [0.0001], [9999999], [1e7], [1.25e-300], [NaN], [-Inf]]"),
      Holds(R"(["1.0", "-0.0", "0.001", "1.0E-4", "9999999.0", "1.0E7", "1.25E-300", "NaN", "-Infinity"])"));
  EXPECT_THAT(keys("decimal(12,8)", R"([["1.50000000"], ["-0.00000100"], ["0.00000012"], ["0.00000000"]])"),
              Holds(R"(["1.50000000", "-0.00000100", "1.2E-7", "0E-8"])"));
  EXPECT_THAT(keys("date", "[[0], [-719163], [2932897]]"),
              Holds(R"(["1970-01-01", "0000-12-31", "+10000-01-01"])"));
}

TEST(Keys, CompositeKeysNeedOnePart) {
  const Keys keys("a string, s struct<b:int>", {{kKey, "s.b,a"}});
  EXPECT_THAT(Must(keys.Of(R"([["x", [1]], ["", [2]], ["y", null]])")),
              Holds(R"(["s.b:1,a:x", "s.b:2,a:__empty__", "s.b:__null__,a:y"])"));
  EXPECT_THAT(keys.Of(R"([["x", [1]], ["", [null]]])"), FailsAt(1, "all null or empty"));
  EXPECT_THAT(Keys("a string", {{kKey, "a"}}).Of(R"([["x"], [""]])"), FailsAt(1, "'a' is null or empty"));
}

TEST(Keys, ALoneComplexKeyFollowsWhatIsStored) {
  Settings settings = {{kKey, "id"}, {kPartition, "a,b"}};
  const auto key = [&](const std::optional<std::string>& stored) {
    return Keys("id int, a int, b int", settings).Of("[[1, 2, 3]]", stored);
  };
  EXPECT_THAT(Must(key({})), Holds(R"(["id:1"])"));
  settings["table.version"] = "6";
  EXPECT_THAT(Must(key("7")), Holds(R"(["1"])"));
  EXPECT_THAT(Must(key("id:7")), Holds(R"(["id:1"])"));
  settings["write.complex.keygen.new.encoding"] = "false";
  EXPECT_THAT(ErrorOf(key("7")), HasSubstr("contradicts the stored key"));
}

TEST(Keys, AMixOfBothFormsNeedsAChoice) {
  Settings settings = {{kKey, "id"}, {kPartition, "a,b"}};
  const auto typical = [&] {
    return TypicalKey(Keys("id int", settings).config,
                      {Must(MakeStrings({"id:1"})), Must(MakeStrings({"id:2", "3", "4"}))});
  };
  EXPECT_THAT(ErrorOf(typical()), HasSubstr("'id:1' and '3'"));
  settings["write.complex.keygen.new.encoding"] = "true";
  EXPECT_EQ(Must(typical()), "3");
}

TEST(Partitions, StylesAndDefaults) {
  Settings settings = {
      {kPartition, "a,d"}, {kHiveStyle, "true"}, {"datasource.write.partitionpath.urlencode", "true"}};
  const Keys keys("a string, d date", settings);
  EXPECT_THAT(
      Must(keys.Paths(R"([["x/y z:é", 0], ["", null], [null, null]])")),
      ElementsAre("a=x%2Fy z%3Aé/d=1970-01-01", "a=__HIVE_DEFAULT_PARTITION__/d=__HIVE_DEFAULT_PARTITION__",
                  "a=__HIVE_DEFAULT_PARTITION__/d=__HIVE_DEFAULT_PARTITION__"));
  EXPECT_EQ(keys.ValuesAt("a=x%2Fy z%3Aé/d=1970-01-01"), "a=x/y z:é;d=1970-01-01;");
  EXPECT_EQ(keys.ValuesAt("a=__HIVE_DEFAULT_PARTITION__/d=1970-1-1"), "a=null;");
  EXPECT_EQ(Keys("a string, b string", {{kPartition, "a,b"}}).ValuesAt("x/y/z"), "");
}

TEST(Partitions, NoValueLeadsOutOfTheDataFolders) {
  const Keys keys("a string", {{kPartition, "a"}});
  EXPECT_THAT(Must(keys.Paths(R"([["a/b"], ["..."]])")), ElementsAre("a/b", "..."));
  for (const std::string& value :
       std::vector<std::string>{"..", "../x", "a/../..", "/tmp", "a/", "a//b", ".", ".hoodie", "a/.HOODIE/b",
                                "a\\u0000", std::string(256, 'x')}) {
    EXPECT_THAT(keys.Paths(R"([["fine"], ["fine"], [")" + value + "\"]]"), FailsAt(2, "partition path"))
        << value;
  }
}

TEST(Partitions, ValuesThatOnlyThePathHoldsMustBeReadableFromIt) {
  const Keys keys("a string, b string",
                  {{kPartition, "a,b"}, {"datasource.write.drop.partition.columns", "true"}});
  EXPECT_THAT(keys.Paths(R"([["x", "y"], ["x/y", "z"]])"), FailsAt(1, "has a slash"));
}

TEST(Partitions, TimestampsFollowStoredPaths) {
  const Keys keys("t timestamp", {{kPartition, "t"}});
  EXPECT_THAT(Must(keys.Paths("[[1500000]]", {"99"})), ElementsAre("1500000"));
  EXPECT_THAT(Must(keys.Paths("[[1500000]]")), ElementsAre(testing::EndsWith("%3A01")));
  EXPECT_THAT(Must(keys.Paths("[[1500000]]", {"2024-01-01 00:00:00.0"})),
              ElementsAre(testing::EndsWith(":01.5")));
}

TEST(Partitions, FormattedTimes) {
  Settings settings = {{kPartition, "t"},
                       {"table.keygenerator.type", "TIMESTAMP"},
                       {"keygen.timebased.timestamp.type", "DATE_STRING"},
                       {"keygen.timebased.input.dateformat", "yyyy-MM-dd'T'HH:mm:ssZ, yyyyMMdd"},
                       {"keygen.timebased.output.dateformat", "yyyy/MMM/dd 'o''clock' h a"},
                       {"keygen.timebased.timezone", "GMT+8:00"}};
  const Keys keys("t string", settings);
  EXPECT_THAT(
      Must(keys.Paths(R"([["2020-04-01T13:01:33-05:00"], ["20200229"], [null]])")),
      ElementsAre("2020/Apr/02 o'clock 2 AM", "2020/Feb/29 o'clock 12 AM", "1970/Jan/01 o'clock 8 AM"));
  EXPECT_THAT(keys.Paths(R"([["20200101"], ["20210229"]])"), FailsAt(1, "'20210229' is no time"));
  EXPECT_EQ(keys.ValuesAt("2020"), "");
  EXPECT_THAT(ErrorOf(Keys("t int", settings).Paths("[[1]]")), HasSubstr("does not go with"));
  settings["keygen.timebased.timestamp.type"] = "UNIX_TIMESTAMP";
  EXPECT_THAT(Must(Keys("t string", settings).Paths(R"([["86400"]])")),
              ElementsAre("1970/Jan/02 o'clock 8 AM"));
}

TEST(Buckets, BothOfJavasWays) {
  const auto buckets = [](const std::string& fields, const std::vector<std::string>& keys,
                          BucketKeySplit split) {
    return Must(BucketsOf(Keys("a int", {{"bucket.index.hash.field", fields}}).config,
                          *Must(MakeStrings(keys)), 256, split));
  };
  EXPECT_THAT(buckets("id,b", {"key1", "id:1,x:9,b:a", "abcdefg", "id:5"}, BucketKeySplit::kIfComposite),
              ElementsAre(209, 17, 131, 181));
  EXPECT_THAT(buckets("id,b", {"key1", "id:1,x:9,b:a", "id:5", "12:30"}, BucketKeySplit::kAtAnyColon),
              ElementsAre(209, 17, 84, 1));
  EXPECT_THAT(buckets("", {"键值"}, BucketKeySplit::kByVersion), ElementsAre((31 + 1204430) % 256));
}

}  // namespace
}  // namespace cowl
