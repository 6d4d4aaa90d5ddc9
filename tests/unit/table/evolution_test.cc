#include "table/evolution.h"

#include "format/avro_schema.h"
#include "format/checks.h"
#include "table/schema_history.h"

namespace cowl {
namespace {

using Kind = SchemaChange::Kind;

std::string Avro(const std::string& columns) { return Must(SchemaToAvro(*Must(ParseSchema(columns)), "t")); }
std::string Columns(const std::string& avro) {
  return TypeName(*arrow::struct_(Must(SchemaFromAvro(avro))->fields()));
}

TableConfig Keyed() {
  TableConfig config;
  config.key_fields = {"id"};
  return config;
}

std::string Evolved(const std::string& table, const std::string& incoming) {
  return Columns(Must(EvolveSchema(Keyed(), Avro(table), "", *Must(ParseSchema(incoming)))).avro);
}

TEST(Evolve, AddsColumnsInTheirPlacesAtAnyDepth) {
  EXPECT_EQ(Evolved("id int, a int, s array<struct<x:int>>",
                    "first date, ID int, s array<struct<w:int,x:int>>, last int"),
            "struct<first:date,id:int,a:int,s:array<struct<w:int,x:int>>,last:int>");
}

TEST(Evolve, WidensAndNeverNarrows) {
  EXPECT_EQ(Evolved("id int, a int, b bigint, c float, d decimal(5,2), e date, m map<string,int>",
                    "id string, a bigint, b int, c double, d decimal(5,4), e string, m map<string,double>"),
            "struct<id:int,a:bigint,b:bigint,c:double,d:decimal(7,4),e:date,m:map<string,double>>");
  const auto risks = Must(EvolveSchema(Keyed(), Avro("a bigint"), "", *Must(ParseSchema("a double")))).risks;
  ASSERT_EQ(risks.size(), 1U);
  EXPECT_EQ(risks[0].column + " " + TypeName(*risks[0].type), "a double");
}

TEST(Evolve, KeepsWhatArrowCannotSay) {
  const std::string avro = R"({"type": "record", "name": "r", "namespace": "n", "fields": [
      {"name": "e", "type": {"type": "enum", "name": "Colour", "symbols": ["RED"]}, "default": "RED"},
      {"name": "p", "type": {"type": "record", "name": "Point", "fields": [{"name": "x", "type": ["int", "null"], "default": 7}]}},
      {"name": "q", "type": "Point"}]})";
  EXPECT_EQ(Must(EvolveSchema({}, avro, "", *arrow::schema({arrow::field("e", arrow::null())}))).avro, avro);
  const std::string evolved = Must(EvolveSchema({}, avro, "", *Must(ParseSchema("q struct<x:bigint>")))).avro;
  EXPECT_EQ(Columns(evolved), "struct<e:string,p:struct<x:int>,q:struct<x:bigint>>");
  EXPECT_THAT(evolved, AllOf(HasSubstr(R"("symbols":["RED"]},"default":"RED")"),
                             HasSubstr(R"(["long","null"],"default":7)"),
                             HasSubstr(R"("name":"Point","namespace":"n")")));
}

TEST(Alter, UsesIdsOnlyWhereNamesNoLongerDo) {
  const auto has_ids = [](const SchemaChange& change) {
    return !Must(AlterSchema(Keyed(), Avro("id int, a int, d date"), "", {change})).ids_after.empty();
  };
  EXPECT_FALSE(has_ids({.kind = Kind::kAdd, .path = {"b"}, .type = arrow::utf8(), .after = ""}));
  EXPECT_FALSE(has_ids({.kind = Kind::kChangeType, .path = {"a"}, .type = arrow::int64()}));
  EXPECT_TRUE(has_ids({.kind = Kind::kChangeType, .path = {"d"}, .type = arrow::utf8()}));
  EXPECT_TRUE(has_ids({.kind = Kind::kDrop, .path = {"a"}}));
  EXPECT_TRUE(has_ids({.kind = Kind::kRename, .path = {"a"}, .new_name = "b"}));
}

TEST(Alter, RefusesByName) {
  const std::string avro = Avro("id int, a bigint, s struct<x:int>, l array<int>");
  for (const auto& [change, cause] : std::vector<std::pair<SchemaChange, std::string>>{
           {{.kind = Kind::kDrop, .path = {"ID"}}, "'id' is part of the table's key"},
           {{.kind = Kind::kDrop, .path = {"s", "x"}}, "the last one"},
           {{.kind = Kind::kDrop, .path = {"l", "element"}}, "no field of a struct"},
           {{.kind = Kind::kDrop, .path = {"_hoodie_commit_time"}}, "meta column"},
           {{.kind = Kind::kDrop, .path = {"s", "y"}}, "unknown column 's.y'"},
           {{.kind = Kind::kAdd, .path = {"A"}, .type = arrow::utf8()}, "already a column 'a'"},
           {{.kind = Kind::kAdd, .path = {"a", "b"}, .type = arrow::utf8()}, "no struct"},
           {{.kind = Kind::kRename, .path = {"a"}, .new_name = "a b"}, "'a b'"},
           {{.kind = Kind::kChangeType, .path = {"a"}, .type = arrow::int32()}, "could lose data"},
           {{.kind = Kind::kMove, .path = {"a"}, .after = "a"}, "follow itself"}}) {
    EXPECT_THAT(ErrorOf(AlterSchema(Keyed(), avro, "", {change})), HasSubstr(cause));
  }
}

TEST(Alter, ARiskNamesTheOldColumn) {
  const SchemaStep step =
      Must(AlterSchema(Keyed(), Avro("id int, s struct<x:bigint>"), "",
                       {{.kind = Kind::kRename, .path = {"s"}, .new_name = "t"},
                        {.kind = Kind::kChangeType, .path = {"t", "x"}, .type = arrow::float64()}}));
  ASSERT_EQ(step.risks.size(), 1);
  EXPECT_EQ(step.risks[0].column + " " + TypeName(*step.risks[0].type), "s struct<x:double>");
}

TEST(History, FindsColumnsUnderTheirOldNames) {
  const SchemaStep first =
      Must(AlterSchema(Keyed(), Avro("id int, a int, b int, s array<struct<x:int,y:int>>"), "",
                       {{.kind = Kind::kDrop, .path = {"a"}},
                        {.kind = Kind::kRename, .path = {"b"}, .new_name = "a"},
                        {.kind = Kind::kRename, .path = {"s", "element", "x"}, .new_name = "z"}}));
  const SchemaRecord at_100 = Must(RecordSchema("", first, "100"));
  const SchemaStep second = Must(
      EvolveSchema(Keyed(), first.avro, at_100.latest, *Must(ParseSchema("b int, s array<struct<x:int>>"))));
  const SchemaHistory history =
      Must(SchemaHistory::Parse(Must(RecordSchema(at_100.history, second, "200")).history));

  const SchemaPtr schema = Must(SchemaFromAvro(second.avro));
  const auto written = [&](const std::string& column, std::string_view instant) {
    const FieldPtr field = history.AsWritten(schema->GetFieldByName(column), "200", instant);
    return field ? field->name() + " " + TypeName(*field->type()) : "none";
  };
  EXPECT_EQ(written("a", "99"), "b int");
  EXPECT_EQ(written("a", "100"), "a int");
  EXPECT_EQ(written("b", "99"), "none");
  EXPECT_EQ(written("b", "201"), "b int");
  EXPECT_EQ(written("s", "99"), "s array<struct<x:int,y:int,(added later) x:int>>");
  EXPECT_TRUE(Is(SchemaHistory::Parse(R"({"schemas": [{"fields": [1]}]})").status(), ErrorKind::kCorrupt));
}

}  // namespace
}  // namespace cowl
