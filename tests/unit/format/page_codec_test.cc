// The compression of Parquet's pages against Arrow's, and the encoding of their levels and indexes.

#include "format/page_codec.h"

#include <random>

#include <arrow/util/bit_util.h>
#include <arrow/util/compression.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/checks.h"
#include "format/parquet_hybrid.h"
#include "format/snappy.h"

namespace cowl {
namespace {

using namespace std::string_view_literals;
using Compression = arrow::Compression;

/// A copy of some bytes, a read past whose end is a crash even without a sanitizer.
class AtTheEdge {
 public:
  explicit AtTheEdge(std::string_view bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    size_ = ((bytes.size() / page) + 2) * page;
    start_ =
        static_cast<char*>(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char* const edge = start_ + size_ - page;
    if (start_ == MAP_FAILED || mprotect(edge, page, PROT_NONE) != 0) throw std::bad_alloc();
    bytes.copy(edge - bytes.size(), bytes.size());
    view_ = {edge - bytes.size(), bytes.size()};
  }
  AtTheEdge(const AtTheEdge&) = delete;
  AtTheEdge& operator=(const AtTheEdge&) = delete;
  ~AtTheEdge() { munmap(start_, size_); }

  std::string_view view() const { return view_; }

 private:
  char* start_ = nullptr;
  size_t size_ = 0;
  std::string_view view_;
};

std::string Noise(size_t size, std::mt19937& random) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

/// Noise between repeats of every length, from near and far, some of which overlap themselves.
std::string Echoes(size_t size, std::mt19937& random) {
  std::string bytes = Noise(1, random);
  while (bytes.size() < size) {
    bytes += Noise(random() % (random() % 8 == 0 ? 300 : 20), random);
    const size_t distance = 1 + (random() % std::min<size_t>(bytes.size(), size_t{2} << (random() % 17)));
    for (size_t left = random() % (random() % 8 == 0 ? 400 : 20); left > 0; --left)
      bytes.push_back(bytes[bytes.size() - distance]);
  }
  return bytes.substr(0, size);
}

/// Their sizes lie around those at which Snappy's elements and our windows change.
std::vector<std::string> SamplePages() {
  std::mt19937 random(1);
  std::vector<size_t> sizes = {255, 256, 257, 258, 4096, 65'535, 65'536, 65'537, 65'570, 200'000};
  for (size_t size = 1; size <= 140; ++size) sizes.push_back(size);
  std::vector<std::string> pages;
  for (const size_t size : sizes)
    pages.insert(pages.end(), {Noise(size, random), Echoes(size, random), std::string(size, 'x')});
  return pages;
}

const uint8_t* Unsigned(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

std::string PackedByArrow(Compression::type compression, std::string_view page) {
  const auto codec = Must(arrow::util::Codec::Create(compression));
  std::string stored(codec->MaxCompressedLen(std::ssize(page), Unsigned(page)), '\0');
  stored.resize(Must(codec->Compress(std::ssize(page), Unsigned(page), std::ssize(stored),
                                     reinterpret_cast<uint8_t*>(stored.data()))));
  return stored;
}

std::optional<std::string> UnpackedByArrow(Compression::type compression, std::string_view stored,
                                           size_t room) {
  std::string page(room, '\0');
  const auto size = Must(arrow::util::Codec::Create(compression))
                        ->Decompress(std::ssize(stored), Unsigned(stored), std::ssize(page),
                                     reinterpret_cast<uint8_t*>(page.data()));
  if (!size.ok()) return std::nullopt;
  return page.substr(0, *size);
}

std::optional<std::string> Unsnapped(std::string_view block) {
  Scratch scratch;
  const AtTheEdge edge(block);
  const auto bytes = DecodeSnappy(edge.view(), scratch);
  return bytes ? std::optional(std::string(*bytes)) : std::nullopt;
}

class EveryCodec : public testing::TestWithParam<Compression::type> {
 protected:
  std::unique_ptr<PageCodec> codec_ = Must(PageCodec::Make(GetParam()));
};

TEST_P(EveryCodec, ArrowAndWeUndoEachOther) {
  for (const std::string& page : SamplePages()) {
    const AtTheEdge plain(page);
    const std::string ours(Must(codec_->Compress(plain.view())));
    ASSERT_TRUE(UnpackedByArrow(GetParam(), ours, page.size()) == page) << page.size();
    for (const std::string& stored : {ours, PackedByArrow(GetParam(), page)}) {
      const AtTheEdge edge(stored);
      ASSERT_TRUE(codec_->Decompress(edge.view(), page.size()) == plain.view()) << page.size();
    }
  }
}

TEST_P(EveryCodec, RefusesAPageOfAnotherSizeOrCutShort) {
  std::mt19937 random(2);
  const std::string page = Echoes(1000, random);
  const std::string stored = PackedByArrow(GetParam(), page);
  EXPECT_FALSE(codec_->Decompress(stored, page.size() - 1));
  EXPECT_FALSE(codec_->Decompress(stored, page.size() + 1));
  for (size_t size = 0; size < stored.size(); ++size) {
    const AtTheEdge start(stored.substr(0, size));
    EXPECT_FALSE(codec_->Decompress(start.view(), page.size())) << size;
  }
}

INSTANTIATE_TEST_SUITE_P(Pages, EveryCodec,
                         testing::Values(Compression::SNAPPY, Compression::GZIP, Compression::ZSTD,
                                         Compression::LZ4));

TEST(PageCodec, HasTheChecksumOfGzip) { EXPECT_EQ(Crc32("123456789"), 0xCBF43926); }

TEST(PageCodec, LeavesAnUncompressedPageThatBeginsLikeAnLz4FrameAsItIs) {
  const std::string_view page = "\x04\x22\x4D\x18 and so on";
  EXPECT_TRUE(Must(PageCodec::Make(Compression::UNCOMPRESSED))->Decompress(page, page.size()) == page);
}

TEST(PageCodec, TriesSnappyAgainSomePagesAfterOneOfNoise) {
  std::mt19937 random(3);
  const auto codec = Must(PageCodec::Make(Compression::SNAPPY));
  const std::string zeros(10'000, '\0');
  Must(codec->Compress(Noise(zeros.size(), random)));
  EXPECT_GT(Must(codec->Compress(zeros)).size(), zeros.size());
  for (int i = 0; i < 20; ++i) Must(codec->Compress(zeros));
  EXPECT_LT(Must(codec->Compress(zeros)).size(), zeros.size() / 10);
}

TEST(Snappy, TheLibraryReadsOurBlocksWithAndWithoutASearch) {
  std::vector<std::string> pages = SamplePages();
  pages.emplace_back((1 << 24) + 1, 'x');  // As one literal, its length takes four bytes.
  for (const std::string& page : pages) {
    const AtTheEdge plain(page);
    for (const bool search : {false, true}) {
      Scratch scratch;
      const std::string_view block = EncodeSnappy(plain.view(), search, scratch);
      ASSERT_TRUE(UnpackedByArrow(Compression::SNAPPY, block, page.size()) == page) << page.size();
      ASSERT_TRUE(Unsnapped(block) == page) << page.size();
    }
  }
  Scratch scratch;
  EXPECT_EQ(EncodeSnappy("", /*search=*/false, scratch), "\0"sv);
  EXPECT_EQ(Unsnapped("\0"sv), "");
}

TEST(Snappy, ReadsElementsThatTheLibraryNeverWrites) {
  EXPECT_EQ(Unsnapped("\x07\x04xy\x13\x02\0\0\0"sv), "xyxyxyx");  // A distance in four bytes.
  EXPECT_EQ(Unsnapped("\x03\x04xy\x02\x02\0"sv), "xyx");          // A copy of one byte.
  EXPECT_EQ(Unsnapped("\x02\xFC\x01\0\0\0xy"sv), "xy");           // A short literal with a long length.
}

TEST(Snappy, RefusesMalformedBlocks) {
  for (const std::string_view block :
       {""sv, "\x80"sv, "\xFF\xFF\xFF\xFF\xFF\x01"sv, "\xFF\xFF\xFF\xFF\x0F\0x"sv, "\x04\x01\x01"sv,
        "\x05\0x\x01\0"sv, "\x05\0x\x01\x02"sv, "\x04\0x\x01\x01"sv, "\x06\0x\x01\x01"sv, "\x03\x08xy"sv,
        "\x02\xFC\xFF\xFF\xFF\xFFxy"sv, "\x05\0x\x0E\x01"sv}) {
    EXPECT_EQ(Unsnapped(block), std::nullopt) << testing::PrintToString(block);
  }
}

TEST(Snappy, JudgesDamagedBlocksAsTheLibraryDoes) {
  std::mt19937 random(4);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string block = PackedByArrow(Compression::SNAPPY, Echoes(1 + (random() % 2000), random));
    block[random() % block.size()] = static_cast<char>(random());
    const auto ours = Unsnapped(block);
    ASSERT_TRUE(ours == UnpackedByArrow(Compression::SNAPPY, block, 32 * block.size())) << round;
    refused += static_cast<int>(!ours);
  }
  EXPECT_GT(refused, 100);
}

std::optional<std::vector<uint32_t>> FromHybrid(std::string_view bytes, int width, size_t count) {
  const AtTheEdge edge(bytes);
  std::vector<uint32_t> numbers(count);
  return DecodeHybrid(edge.view(), width, numbers) ? std::optional(numbers) : std::nullopt;
}

TEST(Hybrid, MatchesTheExampleOfParquetsSpecification) {
  std::string bytes;
  AppendHybrid(std::vector<uint16_t>{0, 1, 2, 3, 4, 5, 6, 7}, 3, bytes);
  EXPECT_EQ(bytes, "\x03\x88\xC6\xFA");
  EXPECT_THAT(FromHybrid(bytes, 3, 8).value(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST(Hybrid, UnpacksEveryWidthUpToTheLastByte) {
  std::mt19937 random(5);
  for (int width = 0; width <= 32; ++width) {
    for (const size_t count : {1, 7, 8, 9, 64, 71, 505}) {
      const std::string packed = Noise(((count * width) + 7) / 8, random);
      std::vector<uint32_t> expected(count);
      for (size_t bit = 0; bit < count * width; ++bit)
        expected[bit / width] |= uint32_t{arrow::bit_util::GetBit(Unsigned(packed), bit)} << (bit % width);
      std::string bytes;
      AppendVarint((count + 7) / 8 << 1 | 1, bytes);
      bytes += packed;
      ASSERT_EQ(FromHybrid(bytes, width, count), expected) << width;
      bytes.pop_back();
      ASSERT_EQ(FromHybrid(bytes, width, count), std::nullopt) << width;
    }
  }
}

TEST(Hybrid, KeepsAnyMixOfRunsAndSingleNumbers) {
  std::mt19937 random(6);
  for (int round = 0; round < 600; ++round) {
    const int width = 1 + (round % 15);
    std::vector<uint16_t> numbers;
    for (size_t runs = 1 + (random() % 40); runs > 0; --runs) {
      const size_t length = random() % 4 == 0 ? 25 + (random() % 50) : 1;
      numbers.insert(numbers.end(), length, static_cast<uint16_t>(random() % (1 << width)));
    }
    std::string bytes;
    AppendHybrid(numbers, width, bytes);
    ASSERT_EQ(FromHybrid(bytes, width, numbers.size()),
              std::vector<uint32_t>(numbers.begin(), numbers.end()));
    if (width > 1) continue;
    const AtTheEdge edge(bytes);
    std::vector<uint8_t> bitmap((numbers.size() + 7) / 8, 0x55);
    ASSERT_TRUE(DecodeHybridBits(edge.view(), std::ssize(numbers), bitmap.data()));
    for (size_t i = 0; i < numbers.size(); ++i)
      ASSERT_EQ(arrow::bit_util::GetBit(bitmap.data(), i), numbers[i] == 1) << round;
  }
}

TEST(Hybrid, StopsAtItsCountAndRefusesWhatCannotReachIt) {
  EXPECT_THAT(FromHybrid("\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01\x05", 3, 2).value(), ElementsAre(5, 5));
  EXPECT_THAT(FromHybrid("\x04", 0, 2).value(), ElementsAre(0, 0));
  EXPECT_EQ(FromHybrid("\x04\x05", 3, 3), std::nullopt);
  EXPECT_EQ(FromHybrid("\0\x05"sv, 3, 1), std::nullopt);
  EXPECT_EQ(FromHybrid("\x02\x01\x01\x01\x01\x01", 33, 1), std::nullopt);
}

}  // namespace
}  // namespace cowl
