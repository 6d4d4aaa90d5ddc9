// The contract of Catalog. It runs on a warehouse, or on the metastore that COWL_TEST_METASTORE names.

#include "cowl/catalog.h"

#include <cstdlib>
#include <filesystem>

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <gmock/gmock.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/storage.h"

namespace cowl {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

MATCHER(IsOk, "") { return arg.ok(); }
MATCHER_P(Fails, kind, "") { return Is(arg, kind); }

class CatalogTest : public testing::Test {
 protected:
  void SetUp() override {
    const char* metastore = std::getenv("COWL_TEST_METASTORE");
    catalog_ = (metastore != nullptr ? Catalog::OpenMetastore(metastore)
                                     : Catalog::OpenWarehouse(folder_ / "warehouse"))
                   .ValueOrDie();
    ASSERT_THAT(catalog_->CreateDatabase(Upper(db_)), IsOk());
  }
  void TearDown() override { fs::remove_all(folder_); }

  static Result<Table> MakeMergeOnRead(const std::string& location) {
    return Table::Create(location, ParseSchema("id int, dt string").ValueOrDie(),
                         {.key = {"id"}, .partition = {"dt"}, .type = TableType::kMergeOnRead});
  }

  Status Create(const std::string& table, const std::string& location = "") {
    return catalog_->Register({.name = {db_, table}, .location = location}, MakeMergeOnRead);
  }

  CatalogEntry Get(const std::string& table) {
    return catalog_->Find({db_, table}).ValueOrDie().value_or(CatalogEntry());
  }
  std::vector<std::string> Tables() { return catalog_->Tables(db_).ValueOrDie(); }

  Status Write(const std::string& name) {
    ARROW_ASSIGN_OR_RAISE(const Table table, Table::Open(Get(name).location));
    ARROW_ASSIGN_OR_RAISE(const auto schema, ParseSchema("id int, dt string"));
    ARROW_ASSIGN_OR_RAISE(
        const auto rows, arrow::json::ArrayFromJSONString(arrow::struct_(schema->fields()), R"([[1, "a"]])"));
    ARROW_ASSIGN_OR_RAISE(const auto batch, arrow::RecordBatch::FromStructArray(rows));
    ARROW_ASSIGN_OR_RAISE(const Rows reader, arrow::RecordBatchReader::Make({batch}));
    ARROW_RETURN_NOT_OK(table.Write(reader));
    return catalog_->Refresh({db_, name}, table);
  }

  std::string db_ = "test_" + RandomUuid().substr(0, 8);
  fs::path folder_ = fs::temp_directory_path() / ("cowl_" + db_);
  std::shared_ptr<Catalog> catalog_;
};

TEST_F(CatalogTest, Databases) {
  EXPECT_THAT(catalog_->Databases().ValueOrDie(), testing::IsSupersetOf({db_, std::string("default")}));
  EXPECT_THAT(catalog_->CreateDatabase(db_), Fails(ErrorKind::kConflict));
  EXPECT_THAT(catalog_->DropDatabase("default", true), Fails(ErrorKind::kInvalidInput));
  EXPECT_THAT(catalog_->DropDatabase("missing", true), Fails(ErrorKind::kNotFound));
  EXPECT_THAT(catalog_->Tables("missing").status(), Fails(ErrorKind::kNotFound));
  EXPECT_EQ(catalog_->Find({"missing", "t"}).ValueOrDie().has_value(), false);

  ASSERT_THAT(Create("managed"), IsOk());
  ASSERT_THAT(Write("managed"), IsOk());
  ASSERT_THAT(Create("external", folder_ / "external"), IsOk());
  const std::string managed = Get("managed").location;
  EXPECT_THAT(catalog_->DropDatabase(db_, false), Fails(ErrorKind::kInvalidInput));
  EXPECT_THAT(catalog_->DropDatabase(db_, true), IsOk());
  EXPECT_THAT(catalog_->Databases().ValueOrDie(), testing::Not(Contains(db_)));
  EXPECT_FALSE(fs::exists(managed));
  EXPECT_TRUE(Table::Exists(folder_ / "external").ValueOrDie());
}

TEST_F(CatalogTest, NamesStayText) {
  for (const std::string name : {"", "../up", "a.b", "a`b", "a'b", "a;b", "*", "a|b"}) {
    EXPECT_THAT(Create(name), Fails(ErrorKind::kInvalidInput)) << name;
    EXPECT_THAT(catalog_->CreateDatabase(name), Fails(ErrorKind::kInvalidInput)) << name;
  }
  ASSERT_THAT(Create("MixedCase"), IsOk());
  EXPECT_EQ(Get("MIXEDCASE").name.table, "mixedcase");
  EXPECT_THAT(Create("mixedCASE"), Fails(ErrorKind::kConflict));
  for (const std::string name : {"*", "mixed%", "x' or '1'='1"}) {
    EXPECT_THAT(catalog_->Drop({db_, name}, true), Fails(ErrorKind::kNotFound)) << name;
  }
  EXPECT_THAT(Tables(), ElementsAre("mixedcase"));
}

TEST_F(CatalogTest, TheFirstWriteAddsViews) {
  ASSERT_THAT(Create("t"), IsOk());
  EXPECT_THAT(Tables(), ElementsAre("t"));
  ASSERT_THAT(Write("t"), IsOk());
  ASSERT_THAT(Write("t_rt"), IsOk());
  EXPECT_THAT(Tables(), ElementsAre("t", "t_ro", "t_rt"));
  EXPECT_TRUE(Get("t").managed && !Get("t").is_view && !Get("t").read_optimized);
  EXPECT_TRUE(!Get("t_ro").managed && Get("t_ro").is_view && Get("t_ro").read_optimized);
  EXPECT_TRUE(Get("t_rt").is_view && !Get("t_rt").read_optimized);

  const std::string location = Get("t").location;
  ASSERT_THAT(catalog_->Drop({db_, "t_ro"}, true), IsOk());
  EXPECT_TRUE(Table::Exists(location).ValueOrDie());
  ASSERT_THAT(catalog_->Drop({db_, "t"}, false), IsOk());
  EXPECT_THAT(Tables(), IsEmpty());
  EXPECT_FALSE(fs::exists(location));
}

TEST_F(CatalogTest, ATableNamedLikeAViewIsLeftAlone) {
  ASSERT_THAT(Create("t_rt"), IsOk());
  const std::string location = Get("t_rt").location;
  ASSERT_THAT(Create("t"), IsOk());
  ASSERT_THAT(Write("t"), IsOk());
  ASSERT_THAT(catalog_->Drop({db_, "t"}, true), IsOk());
  EXPECT_THAT(Tables(), ElementsAre("t_rt"));
  EXPECT_EQ(Get("t_rt").location, location);
  EXPECT_FALSE(Get("t_rt").is_view);
}

TEST_F(CatalogTest, AnExternalTableOutlivesItsNameUnlessPurged) {
  const std::string location = folder_ / "it's; a `path`";
  ASSERT_THAT(Create("t", location), IsOk());
  ASSERT_THAT(Write("t"), IsOk());
  ASSERT_THAT(catalog_->Drop({db_, "t"}, false), IsOk());

  const auto open = [](const std::string& path) { return Table::Open(path); };
  ASSERT_THAT(catalog_->Register({.name = {db_, "u"}, .location = location}, open), IsOk());
  EXPECT_EQ(Get("u_ro").location, location);
  ASSERT_THAT(catalog_->Drop({db_, "u"}, true), IsOk());
  EXPECT_FALSE(fs::exists(location));
}

TEST_F(CatalogTest, RenameTakesTheViewsAlong) {
  ASSERT_THAT(Create("t"), IsOk());
  ASSERT_THAT(Write("t"), IsOk());
  ASSERT_THAT(Create("taken_rt"), IsOk());
  EXPECT_THAT(catalog_->Rename({db_, "t"}, {db_, "taken"}), Fails(ErrorKind::kConflict));
  EXPECT_THAT(catalog_->Rename({db_, "t"}, {"missing", "t"}), Fails(ErrorKind::kNotFound));
  EXPECT_THAT(catalog_->Rename({db_, "t_ro"}, {db_, "x"}), Fails(ErrorKind::kInvalidInput));

  ASSERT_THAT(catalog_->Rename({db_, "t"}, {db_, "u"}), IsOk());
  EXPECT_THAT(Tables(), ElementsAre("taken_rt", "u", "u_ro", "u_rt"));
  EXPECT_EQ(Get("u_ro").location, Get("u").location);
  ASSERT_THAT(Create("t"), IsOk());
  EXPECT_NE(Get("t").location, Get("u").location);
  ASSERT_THAT(catalog_->Drop({db_, "t"}, false), IsOk());
  EXPECT_THAT(Table::Open(Get("u").location).ValueOrDie().Partitions().ValueOrDie(), ElementsAre("dt=a"));
}

TEST_F(CatalogTest, Properties) {
  const CatalogEntry entry{
      .name = {db_, "t"}, .comment = "it's; `one`", .properties = {{"a'", "1;"}, {"b", "2"}}};
  ASSERT_THAT(catalog_->Register(entry, MakeMergeOnRead), IsOk());
  ASSERT_THAT(Write("t"), IsOk());
  EXPECT_EQ(Get("t").comment, entry.comment);
  ASSERT_THAT(catalog_->SetProperties(entry.name, {{"c", "3"}, {"comment", "two"}}, {"b"}), IsOk());
  Settings properties = Get("t").properties;
  // A metastore has these for Spark.
  properties.erase("type");
  properties.erase("primaryKey");
  EXPECT_EQ(properties, (Settings{{"a'", "1;"}, {"c", "3"}}));
  EXPECT_EQ(Get("t").comment, "two");
  EXPECT_THAT(catalog_->SetProperties({db_, "missing"}, {}, {}), Fails(ErrorKind::kNotFound));
}

TEST_F(CatalogTest, AFailedRegisterLeavesNothing) {
  std::string location;
  const auto fail = [&](const std::string& path) -> Result<Table> {
    location = path;
    return InvalidInput("no");
  };
  EXPECT_THAT(catalog_->Register({.name = {db_, "t"}}, fail), Fails(ErrorKind::kInvalidInput));
  EXPECT_THAT(Tables(), IsEmpty());
  EXPECT_FALSE(fs::exists(location));

  const auto lose_the_race = [&](const std::string& path) -> Result<Table> {
    location = path;
    ARROW_RETURN_NOT_OK(Create("t"));
    return MakeMergeOnRead(path);
  };
  EXPECT_THAT(catalog_->Register({.name = {db_, "t"}}, lose_the_race), Fails(ErrorKind::kConflict));
  EXPECT_FALSE(fs::exists(location));
  EXPECT_TRUE(Table::Exists(Get("t").location).ValueOrDie());
}

TEST_F(CatalogTest, AFolderThatHoldsAnotherTableIsNotDeleted) {
  ASSERT_THAT(Create("outer", folder_ / "outer"), IsOk());
  ASSERT_THAT(Create("inner", folder_ / "outer/inner"), IsOk());
  EXPECT_THAT(catalog_->Drop({db_, "outer"}, true), Fails(ErrorKind::kInvalidInput));
  EXPECT_THAT(Tables(), ElementsAre("inner", "outer"));
  EXPECT_TRUE(Table::Exists(folder_ / "outer/inner").ValueOrDie());
}

TEST(Warehouse, CancellingEndsTheWaitForItsLock) {
  const fs::path folder = fs::temp_directory_path() / RandomUuid();
  const std::shared_ptr<Catalog> catalog =
      Catalog::OpenWarehouse(folder, {}, [] { return true; }).ValueOrDie();
  auto lock = LocalStorage()->Lock(folder / ".cowl/lock", std::chrono::seconds(1)).ValueOrDie();
  EXPECT_THAT(catalog->CreateDatabase("sales"), Fails(ErrorKind::kCancelled));
  lock.reset();
  EXPECT_THAT(catalog->Databases().ValueOrDie(), ElementsAre("default"));
  fs::remove_all(folder);
}

TEST(Warehouse, ReadingWritesNothing) {
  const fs::path folder = fs::temp_directory_path() / RandomUuid();
  const std::shared_ptr<Catalog> catalog = Catalog::OpenWarehouse(folder).ValueOrDie();
  EXPECT_THAT(catalog->Tables("default").ValueOrDie(), IsEmpty());
  EXPECT_THAT(catalog->Drop({.table = "t"}, false), Fails(ErrorKind::kNotFound));
  EXPECT_FALSE(fs::exists(folder));
}

}  // namespace
}  // namespace cowl
