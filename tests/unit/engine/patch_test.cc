#include "merge/patch.h"

#include <random>
#include <string>
#include <vector>

#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "format/checks.h"

namespace cowl {
namespace {

using EditList = std::vector<Edit>;

/// Where a flat column has its values.
const uint8_t* AddressOfValues(const ArrayPtr& values) { return values->data()->buffers.back()->data(); }

std::string JsonArrayOf(const std::vector<std::string>& items) {
  std::string json;
  for (const std::string& item : items) json += (json.empty() ? "" : ",") + item;
  return "[" + json + "]";
}

/// A slice that has its buffers to itself. They begin and end with values that are not its own.
ArrayPtr LoneSlice(const TypePtr& type, const std::vector<std::string>& items, int64_t offset,
                   const std::string& padding) {
  std::vector<std::string> all(offset, padding);
  all.insert(all.end(), items.begin(), items.end());
  all.push_back(padding);
  return Values(type, JsonArrayOf(all))->Slice(offset, std::ssize(items));
}

TEST(PatchOwn, WritesInPlaceOnlyWhereEveryValueFits) {
  const ArrayPtr fresh = Values(arrow::utf8(), R"(["TWO", "longer"])");
  const auto check = [&](const EditList& edits, bool in_place, const char* expected) {
    ArrayPtr values = LoneSlice(arrow::utf8(), {R"("one")", R"("two")", R"("six")"}, 3, R"("pad")");
    const uint8_t* const address = AddressOfValues(values);
    const ArrayPtr patched = Must(PatchOwn(std::move(values), fresh, edits));
    EXPECT_THAT(patched, Holds(expected));
    EXPECT_EQ(AddressOfValues(patched) == address, in_place) << expected;
  };
  check({{1, 0}}, true, R"(["one", "TWO", "six"])");
  check({{1, 0}, {2, 1}}, false, R"(["one", "TWO", "longer"])");
  check({{0, 0}, {1, Edit::kDrop}}, false, R"(["TWO", "six"])");
}

TEST(PatchOwn, NeverChangesWhatAnotherOwnerSees) {
  const EditList edits = {{1, 0}};
  const ArrayPtr fresh = Values(arrow::int64(), "[9]");
  const ArrayPtr held = Values(arrow::int64(), "[1, 2, 3]");
  const auto check = [&](ArrayPtr values) {
    EXPECT_THAT(Must(PatchOwn(std::move(values), fresh, edits)), Holds("[1, 9, 3]"));
    EXPECT_THAT(held, Holds("[1, 2, 3]"));
  };
  const auto over = [](BufferPtr bytes) {
    return arrow::MakeArray(arrow::ArrayData::Make(arrow::int64(), 3, {nullptr, std::move(bytes)}, 0));
  };
  // Each in a statement of its own, so that no temporary counts as an owner.
  ArrayPtr values = held;
  check(std::move(values));
  values = arrow::MakeArray(held->data());
  check(std::move(values));
  values = held->Slice(0, 3);
  check(std::move(values));
  values = over(arrow::SliceBuffer(held->data()->buffers[1], 0, 24));
  check(std::move(values));
  values = over(arrow::SliceBuffer(arrow::SliceBuffer(held->data()->buffers[1], 0, 24), 0, 24));
  check(std::move(values));
  values = over(std::make_shared<arrow::Buffer>(AddressOfValues(held), 24));
  check(std::move(values));
}

TEST(PatchOwn, NeverChangesSharedValidity) {
  const ArrayPtr held = Values(arrow::int32(), "[1, null, 3]");
  ArrayPtr values = Values(arrow::int32(), "[4, null, 6]");
  values->data()->buffers[0] = held->data()->buffers[0];
  values = arrow::MakeArray(values->data());
  const EditList edits = {{0, 0}, {1, 1}};
  EXPECT_THAT(Must(PatchOwn(std::move(values), Values(arrow::int32(), "[null, 5]"), edits)),
              Holds("[null, 5, 6]"));
  EXPECT_THAT(held, Holds("[1, null, 3]"));
}

TEST(PatchOwn, FillsAColumnOfNullsWhoseBuffersAreOne) {
  ArrayPtr values = Must(arrow::MakeArrayOfNull(arrow::int32(), 3));
  const EditList edits = {{0, 0}};
  EXPECT_THAT(Must(PatchOwn(std::move(values), Values(arrow::int32(), "[-1]"), edits)),
              Holds("[-1, null, null]"));
}

TEST(PatchOwn, AgreesWithAModelOnSlicesAndNullsAsDoesChangesNothing) {
  const std::vector<std::pair<TypePtr, std::vector<std::string>>> kinds = {
      {arrow::int32(), {"0", "-7"}},
      {arrow::float64(), {"0.5", "1e300"}},
      {arrow::decimal128(20, 2), {R"("1.25")", R"("-3.00")"}},
      {arrow::utf8(), {R"("")"}},
      {arrow::utf8(), {R"("same size")", R"("SAME SIZE")"}},
      {arrow::binary(), {R"("")", R"("a")", '"' + std::string(70, 'b') + '"'}},
      {arrow::boolean(), {"true", "false"}},
      {arrow::list(arrow::int32()), {"[]", "[1, null]"}},
  };
  std::minstd_rand random(1);
  for (const auto& kind : kinds) {
    const TypePtr& type = kind.first;
    const std::vector<std::string>& choices = kind.second;
    const auto draw = [&](size_t count) {
      const bool has_nulls = random() % 2 == 0;
      std::vector<std::string> items(count, "null");
      for (std::string& item : items) {
        if (!has_nulls || random() % 3 != 0) item = choices[random() % choices.size()];
      }
      return items;
    };
    for (int round = 0; round < 100; ++round) {
      SCOPED_TRACE(type->ToString() + ", round " + std::to_string(round));
      const std::vector<std::string> older = draw(1 + (random() % 30));
      const std::vector<std::string> newer = draw(4);
      const bool may_drop = round % 4 == 0;
      EditList edits;
      std::vector<std::string> expected;
      for (int64_t row = 0; row < std::ssize(older); ++row) {
        if (random() % 8 != 0) {
          expected.push_back(older[row]);
        } else if (may_drop && random() % 2 == 0) {
          edits.push_back({row, Edit::kDrop});
        } else {
          edits.push_back({row, static_cast<int64_t>(random() % newer.size())});
          expected.push_back(newer[edits.back().source]);
        }
      }
      ArrayPtr values = LoneSlice(type, older, round % 11, choices.back());
      const ArrayPtr fresh = LoneSlice(type, newer, round % 3, choices.back());
      if (!may_drop) {
        EXPECT_EQ(ChangesNothing(*values, *fresh, edits), expected == older);
      }
      EXPECT_THAT(Must(PatchOwn(std::move(values), fresh, edits)), Holds(JsonArrayOf(expected)));
      EXPECT_THAT(fresh, Holds(JsonArrayOf(newer)));
    }
  }
}

TEST(ChangesNothing, TellsSignedZerosApartAndNullFromEmpty) {
  const auto is_same = [](const TypePtr& type, const std::string& older, const std::string& newer) {
    const EditList edits = {{0, 0}};
    return ChangesNothing(*Values(type, "[" + older + "]"), *Values(type, "[" + newer + "]"), edits);
  };
  EXPECT_TRUE(is_same(arrow::float64(), "NaN", "NaN"));
  EXPECT_FALSE(is_same(arrow::float64(), "0.0", "-0.0"));
  EXPECT_TRUE(is_same(arrow::list(arrow::float64()), "[NaN]", "[NaN]"));
  EXPECT_FALSE(is_same(arrow::list(arrow::float64()), "[0.0]", "[-0.0]"));
  EXPECT_TRUE(is_same(arrow::utf8(), "null", "null"));
  EXPECT_FALSE(is_same(arrow::utf8(), "null", R"("")"));
  EXPECT_FALSE(is_same(arrow::int64(), "0", "null"));
}

}  // namespace
}  // namespace cowl
