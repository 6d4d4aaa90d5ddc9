#include <arrow/array/array_binary.h>

#include "format/base_file.h"
#include "format/bloom_filter.h"
#include "format/bloom_hash.h"
#include "format/checks.h"

namespace cowl {
namespace {

using Keys = std::vector<std::string_view>;

/// Of mixed lengths, as the lanes of one hasher must allow.
std::vector<std::string> NumberedKeys(int64_t first, int64_t count) {
  std::vector<std::string> keys;
  for (int64_t i = first; i < first + count; ++i)
    keys.push_back(std::string(i % 11, '\xe9') + std::to_string(i));
  return keys;
}

BloomFilter::Matches Probe(const BloomFilter& filter, const std::vector<std::string>& keys) {
  return filter.Probe(Keys(keys.begin(), keys.end()));
}

BloomFilter Finish(BloomFilterBuilder builder, const std::vector<std::string>& keys) {
  const StringsPtr all = Must(MakeStrings(keys));
  for (int64_t first = 0; first < all->length(); first += 10'000)
    builder.Add(*AsStrings(all->Slice(first, 10'000)));
  const BloomFilterBuilder::Serialized bytes = builder.Finish();
  return Must(BloomFilter::Parse(bytes.base64, bytes.type_code));
}

TEST(BloomHasher, PicksJavasBitsWithAnyInstructions) {
  const std::vector<std::vector<uint32_t>> expected = {{1197742, 1604729, 1021365, 2396666},
                                                       {96836, 92355, 1225260, 895755},
                                                       {620118, 348366, 586514, 2349751}};
  using enum BloomHasher::Instructions;
  for (const auto instructions : {kPortable, kAvx2, kAvx512}) {
    BloomHasher hasher(instructions);
    hasher.Start(Keys{"a", "abcdefg", "é", "键值"});
    for (const auto& bits : expected)
      EXPECT_TRUE(std::ranges::equal(std::span(hasher.Next(2587966)).first(4), bits));
  }
}

TEST(BloomHasher, EveryLaneAgreesWithThePortablePath) {
  std::vector<std::string> keys;
  keys.reserve(BloomHasher::kLanes);
  for (size_t lane = 0; lane < BloomHasher::kLanes; ++lane)
    keys.push_back(std::string(lane * 7 % 41, static_cast<char>(lane * 5)) + std::to_string(lane));
  using enum BloomHasher::Instructions;
  for (const auto instructions : {kAvx2, kAvx512}) {
    BloomHasher portable(kPortable);
    BloomHasher wide(instructions);
    portable.Start(Keys(keys.begin(), keys.end()));
    wide.Start(Keys(keys.begin(), keys.end()));
    for (int32_t bit_count = 1; bit_count < 500'000'000; bit_count = (3 * bit_count) + 1)
      EXPECT_TRUE(std::ranges::equal(wide.Next(bit_count), portable.Next(bit_count))) << bit_count;
  }
}

TEST(BloomHasher, ItsQuickRemainderIsExact) {
  BloomHasher hasher;
  for (const int32_t bit_count : {1, 2, 49, 98, 103, 65536, 2587966, 1838653602, 2147483647}) {
    hasher.Start(Keys{"a", "abcdefg", "é", "键值"});
    const BloomHasher::Lanes& bits = hasher.Next(bit_count);
    int lane = 0;
    for (const int32_t hash : {-1838653602, -14544559, -384040333, 475994444}) {
      EXPECT_EQ(bits[lane++], std::abs(hash % bit_count)) << bit_count;
    }
  }
}

TEST(BloomFilter, FindsJustTheKeysOfJavasFilter) {
  const auto file = Must(BaseFile::Open(FileOf(Sample("rows.orc")), "x.orc", FileFormat::kOrc));
  const BloomFilter filter =
      Must(BloomFilter::Parse(*file->FooterEntry(kBloomFilterEntry), *file->FooterEntry(kBloomTypeEntry)));
  EXPECT_THAT(filter.Probe(Keys{"0", "1", "2", "3", "4", "5", "6", ""}).keys, ElementsAre(2, 4, 6));
}

TEST(BloomFilter, HasEveryKeyAndFewOthers) {
  for (const int64_t count : {0, 1, 33, 32768, 32769, 70000}) {
    const BloomFilter filter = Finish(BloomFilterBuilder(1e-3), NumberedKeys(0, count));
    EXPECT_EQ(Probe(filter, NumberedKeys(0, count)).keys.size(), count);
    EXPECT_LT(Probe(filter, NumberedKeys(count, 20'000)).keys.size(), 100) << count;
  }
}

TEST(BloomFilter, ARowTellsWhereItsKeyIsEvenAfterResuming) {
  const BloomFilter first = Finish(BloomFilterBuilder(1e-9), NumberedKeys(0, 40'000));
  EXPECT_FALSE(BloomFilterBuilder::Resume(first, 39'999));
  const BloomFilter filter = Finish(*BloomFilterBuilder::Resume(first, 40'000), NumberedKeys(40'000, 30'000));
  EXPECT_TRUE(filter.HasKeysInOrder(70'000));
  EXPECT_THAT(Probe(filter, NumberedKeys(32'767, 1)).rows, ElementsAre(true, false, false));
  EXPECT_THAT(Probe(filter, NumberedKeys(32'768, 32'768)).rows, ElementsAre(false, true, false));
  EXPECT_THAT(Probe(filter, NumberedKeys(65'536, 1)).rows, ElementsAre(false, false, true));
}

}  // namespace
}  // namespace cowl
