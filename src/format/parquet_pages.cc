// Encodes flat columns as Parquet pages. Arrow's writer builds levels for each value and tries a dictionary
// on a megabyte of every column; this does neither.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>

#include <absl/hash/hash.h>
#include <arrow/array/array_base.h>
#include <arrow/buffer_builder.h>
#include <arrow/util/bitmap_ops.h>

#include "base/short_copy.h"
#include "format/page_codec.h"
#include "format/parquet_chunk.h"
#include "format/parquet_hybrid.h"

namespace cowl {
namespace {

using parquet::Encoding;

constexpr int64_t kPageRows = 8192;
constexpr int64_t kPageBytes = 1 << 20;
constexpr size_t kDictionaryEntries = 32768;
/// A dictionary is given up if nearly all of this many first values differ.
constexpr int64_t kDictionaryTrial = 8192;
constexpr size_t kLongestStatistic = 4096;

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

/// Compresses pages and puts Thrift headers before them.
class PageSink {
 public:
  explicit PageSink(arrow::Compression::type compression) : compression_(compression) {}

  Status Reserve(int64_t bytes) { return out_.Reserve(bytes); }

  Status AddDictionary(std::string_view body, int64_t entries) {
    ARROW_RETURN_NOT_OK(Add(parquet::PageType::DICTIONARY_PAGE, body, {entries, Encoding::PLAIN}));
    chunk_.dictionary_pages[Encoding::PLAIN] = 1;
    chunk_.data_offset = out_.length();
    codec_.reset();  // What it has learned of the dictionary says nothing of the indexes.
    return Status::OK();
  }

  Status AddData(std::string_view body, int64_t rows, Encoding::type encoding) {
    ++chunk_.data_pages[encoding];
    chunk_.num_values += rows;
    return Add(parquet::PageType::DATA_PAGE, body, {rows, encoding, Encoding::RLE, Encoding::RLE});
  }

  Result<ParquetChunk> Finish(parquet::EncodedStatistics statistics, const parquet::ColumnDescriptor& leaf) {
    statistics.ApplyStatSizeLimits(kLongestStatistic);
    if (!statistics.has_min || !statistics.has_max) statistics.ClearMinMax();
    statistics.set_is_signed(leaf.sort_order() == parquet::SortOrder::SIGNED);
    chunk_.statistics = std::move(statistics);
    chunk_.bytes = TakeBuffer(out_);
    return std::move(chunk_);
  }

 private:
  Status Add(parquet::PageType::type type, std::string_view body, std::initializer_list<int64_t> details) {
    if (!codec_) ARROW_RETURN_NOT_OK(PageCodec::Make(compression_).Value(&codec_));
    ARROW_ASSIGN_OR_RAISE(const std::string_view stored, codec_->Compress(body));
    std::string header;
    const auto append_numbers = [&](std::initializer_list<int64_t> numbers) {
      for (const int64_t number : numbers) {
        header.push_back(0x15);  // The next field, an i32.
        AppendVarint(static_cast<uint32_t>((number << 1) ^ (number >> 63)), header);
      }
    };
    const auto checksum = static_cast<int32_t>(Crc32(stored));
    append_numbers({type, std::ssize(body), std::ssize(stored), checksum});
    header.push_back(type == parquet::PageType::DATA_PAGE ? 0x1C : 0x3C);  // The struct in field 5 or 7.
    append_numbers(details);
    header.append(2, '\0');
    chunk_.uncompressed_size += std::ssize(header) + std::ssize(body);
    ARROW_RETURN_NOT_OK(out_.Append(header));
    return out_.Append(stored);
  }

  arrow::Compression::type compression_;
  std::unique_ptr<PageCodec> codec_;
  arrow::BufferBuilder out_;
  ParquetChunk chunk_;
};

/// Starts a data page with the levels that say which rows are null. `validity` is null if none is.
void StartPage(const parquet::ColumnDescriptor& leaf, const uint8_t* validity, int64_t offset, int64_t rows,
               std::string& page) {
  page.clear();
  if (leaf.max_definition_level() == 0) return;
  page.append(sizeof(uint32_t), '\0');
  if (validity == nullptr) {
    AppendRun(1, rows, 1, page);
  } else {
    const int64_t bytes = (rows + 7) / 8;
    AppendVarint(bytes << 1 | 1, page);
    page.resize(page.size() + bytes);
    arrow::internal::CopyBitmap(validity, offset, rows,
                                reinterpret_cast<uint8_t*>(page.data() + page.size() - bytes), 0);
  }
  page.replace(0, sizeof(uint32_t), BytesOf(static_cast<uint32_t>(page.size() - sizeof(uint32_t))));
}

uint64_t HashOfIdentity(uint64_t bits) {
  const auto product = __uint128_t{bits} * 0x9E3779B97F4A7C15;
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) >> 24;
}

/// Bytes that, if they are few, are hashed and compared without a branch on their size.
struct Spelling {
  static constexpr size_t kFew = 24;

  /// It may read up to `limit`.
  Spelling(std::string_view text, const char* limit) : text(text) {
    static constexpr std::array<uint64_t, 6> kMasks = {~0ULL, ~0ULL, ~0ULL};
    const size_t size = std::min(text.size(), kFew);
    if (static_cast<size_t>(limit - text.data()) < kFew) [[unlikely]] {
      std::array<char, kFew> padded{};
      text.copy(padded.data(), size);
      start = std::bit_cast<decltype(start)>(padded);
      return;
    }
    const char* masks = reinterpret_cast<const char*>(kMasks.data()) + kFew - size;
#pragma GCC unroll 3
    for (size_t i = 0; i < start.size(); ++i)
      start[i] = LoadUnaligned<uint64_t>(text.data() + (8 * i)) & LoadUnaligned<uint64_t>(masks + (8 * i));
  }

  bool operator==(const Spelling& other) const {
    const uint64_t differing = (start[0] ^ other.start[0]) | (start[1] ^ other.start[1]) |
                               (start[2] ^ other.start[2]) | (text.size() ^ other.text.size());
    return differing == 0 && (text.size() <= kFew || text == other.text);
  }

  std::string_view text;
  std::array<uint64_t, kFew / 8> start;
};

uint64_t HashOfIdentity(const Spelling& bytes) {
  if (bytes.text.size() > Spelling::kFew) return absl::HashOf(bytes.text);
  return HashOfIdentity(bytes.start[0] + (bytes.start[1] * 0xC2B2AE3D27D4EB4F) +
                        (bytes.start[2] * 0x165667B19E3779F9) + bytes.text.size());
}

using DecimalBits = std::pair<uint64_t, uint64_t>;

uint64_t HashOfIdentity(DecimalBits bits) {
  return HashOfIdentity(bits.first + (bits.second * 0xC2B2AE3D27D4EB4F));
}

/// Text in the order of its bytes.
struct Collated {
  bool operator<(const Collated& other) const { return IsBefore(text, other.text); }

  std::string_view text;
};

// The three kinds of values, none of them null. Identity tells equal values apart from others; Order sorts.
// WritePlain may write kLooseBytes too many.

template <typename T>
struct Numbers {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  Bits Identity(int64_t i) const { return std::bit_cast<Bits>(data[i]); }
  T Order(int64_t i) const { return data[i]; }
  std::string Statistic(int64_t i, bool is_min) const {
    // Readers expect the bounds to cover both zeros.
    if (std::is_floating_point_v<T> && data[i] == 0) return BytesOf(static_cast<T>(is_min ? -0.0 : 0.0));
    return BytesOf(data[i]);
  }
  int64_t PlainSize(int64_t begin, int64_t end) const {
    return (end - begin) * static_cast<int64_t>(sizeof(T));
  }
  void WritePlain(int64_t begin, int64_t end, char* out) const {
    std::memcpy(out, data + begin, PlainSize(begin, end));
  }

  const T* data;
};

struct Decimals {
  DecimalBits Identity(int64_t i) const { return {words[2 * i], words[(2 * i) + 1]}; }
  __int128_t Order(int64_t i) const {
    return static_cast<__int128_t>((__uint128_t{words[(2 * i) + 1]} << 64) | words[2 * i]);
  }
  std::string Statistic(int64_t i, bool /*is_min*/) const {
    std::array<char, 16> bytes;
    WritePlain(i, i + 1, bytes.data());
    return {bytes.data(), static_cast<size_t>(width)};
  }
  int64_t PlainSize(int64_t begin, int64_t end) const { return (end - begin) * width; }
  void WritePlain(int64_t begin, int64_t end, char* out) const {
    const Decimals own = *this;
    for (int64_t i = begin; i < end; ++i, out += own.width) {
      const __uint128_t high_bytes = static_cast<__uint128_t>(own.Order(i)) << (8 * (16 - own.width));
      const std::array<uint64_t, 2> big_endian = {__builtin_bswap64(static_cast<uint64_t>(high_bytes >> 64)),
                                                  __builtin_bswap64(static_cast<uint64_t>(high_bytes))};
      std::memcpy(out, big_endian.data(), sizeof(big_endian));
    }
  }

  const uint64_t* words;
  int width;
};

struct Strings {
  explicit Strings(const arrow::ArrayData& data)
      : offsets(data.GetValues<int32_t>(1)),
        bytes(data.GetValues<char>(2, 0)),
        limit(data.length > 0 ? bytes + offsets[data.length] : bytes) {}

  std::string_view View(int64_t i) const {
    return {bytes + offsets[i], static_cast<size_t>(offsets[i + 1] - offsets[i])};
  }
  Spelling Identity(int64_t i) const { return {View(i), limit}; }
  Collated Order(int64_t i) const { return {View(i)}; }
  std::string Statistic(int64_t i, bool /*is_min*/) const { return std::string(View(i)); }
  int64_t PlainSize(int64_t begin, int64_t end) const {
    return offsets[end] - offsets[begin] + ((end - begin) * 4);
  }
  void WritePlain(int64_t begin, int64_t end, char* out) const {
    const Strings own = *this;  // Or each write might have changed its members.
    for (int64_t i = begin; i < end; ++i) {
      const std::string_view value = own.View(i);
      const auto size = static_cast<uint32_t>(value.size());
      std::memcpy(out, &size, sizeof(size));
      out = CopyLoosely(value, own.limit, out + sizeof(size));
    }
  }

  const int32_t* offsets;
  const char* bytes;
  const char* limit;
};

/// `start`, and then the values.
template <typename Values>
std::string_view PlainPage(std::string_view start, const Values& values, int64_t begin, int64_t end,
                           Scratch& scratch) {
  const size_t size = start.size() + (begin < end ? values.PlainSize(begin, end) : 0);
  char* const page = scratch.Room(size + kLooseBytes);
  start.copy(page, start.size());
  if (begin < end) values.WritePlain(begin, end, page + start.size());
  return {page, size};
}

struct Dictionary {
  std::vector<int64_t> entries;  ///< The first place of each distinct value. Empty if there is no dictionary.
  std::vector<uint16_t> indexes;
};

template <typename Values>
Dictionary BuildDictionary(const Values values, int64_t count) {
  Dictionary dictionary;
  auto& entries = dictionary.entries;
  std::vector<decltype(values.Identity(0))> identities;
  // Sparse, since each collision is a mispredicted branch.
  std::vector<uint16_t> slots(std::bit_ceil(4 * std::min<size_t>(count, kDictionaryEntries)));
  const size_t mask = slots.size() - 1;
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || i == kDictionaryTrial)
      dictionary.indexes.resize(i == 0 ? std::min(count, kDictionaryTrial) : count);
    const auto identity = values.Identity(i);
    size_t slot = HashOfIdentity(identity) & mask;
    while (slots[slot] != 0 && identities[slots[slot] - 1] != identity) slot = (slot + 1) & mask;
    if (slots[slot] == 0) [[unlikely]] {
      bytes += values.PlainSize(i, i + 1);
      const bool too_varied = i < kDictionaryTrial && std::ssize(entries) >= kDictionaryTrial / 8 * 7;
      if (too_varied || entries.size() == kDictionaryEntries || bytes > kPageBytes) return {};
      entries.push_back(i);
      identities.push_back(identity);
      slots[slot] = static_cast<uint16_t>(entries.size());
    }
    dictionary.indexes[i] = slots[slot] - 1;
  }
  if (std::ssize(entries) > count / 4 * 3) return {};
  return dictionary;
}

/// A column with NaN gets no bounds, since readers disagree on where it sorts.
template <typename Values>
void SetBounds(const Values values, int64_t count, const Dictionary& dictionary,
               parquet::EncodedStatistics& statistics) {
  if (count == 0) return;
  const bool distinct = !dictionary.entries.empty();
  int64_t least_at = 0;
  int64_t greatest_at = 0;
  auto least = values.Order(0);
  auto greatest = least;
  for (int64_t n = 0; n < (distinct ? std::ssize(dictionary.entries) : count); ++n) {
    const int64_t i = distinct ? dictionary.entries[n] : n;
    const auto value = values.Order(i);
    if constexpr (std::is_floating_point_v<decltype(least)>) {
      if (std::isnan(value)) return;
    }
    if (greatest < value) {
      greatest = value;
      greatest_at = i;
    } else if (value < least) {
      least = value;
      least_at = i;
    }
  }
  statistics.set_min(values.Statistic(least_at, true)).set_max(values.Statistic(greatest_at, false));
}

/// `values` are those of `column` that are not null.
template <typename Values>
Result<ParquetChunk> EncodePages(const Values& values, const arrow::Array& column,
                                 const parquet::ColumnDescriptor& leaf,
                                 arrow::Compression::type compression) {
  const int64_t count = column.length() - column.null_count();
  const uint8_t* validity = column.null_count() > 0 ? column.null_bitmap_data() : nullptr;
  const Dictionary dictionary = BuildDictionary(values, count);
  const bool plain = dictionary.entries.empty();
  PageSink sink(compression);
  std::string page;
  Scratch scratch;
  if (!plain) {
    for (const int64_t entry : dictionary.entries) page += PlainPage("", values, entry, entry + 1, scratch);
    ARROW_RETURN_NOT_OK(sink.AddDictionary(page, std::ssize(dictionary.entries)));
  }
  const int64_t plain_bytes = plain && count > 0 ? values.PlainSize(0, count) : 0;
  ARROW_RETURN_NOT_OK(sink.Reserve(plain_bytes + (plain_bytes / 64)));
  const int64_t page_rows =
      std::clamp<int64_t>(column.length() * kPageBytes / (plain_bytes + 1), 1, kPageRows);
  for (int64_t row = 0, begin = 0; row < column.length(); row += page_rows) {
    const int64_t rows = std::min(page_rows, column.length() - row);
    const int64_t offset = column.offset() + row;
    const int64_t end =
        begin + (validity != nullptr ? arrow::internal::CountSetBits(validity, offset, rows) : rows);
    StartPage(leaf, validity, offset, rows, page);
    if (plain) {
      ARROW_RETURN_NOT_OK(sink.AddData(PlainPage(page, values, begin, end, scratch), rows, Encoding::PLAIN));
    } else {
      const int bit_width = std::max<int>(1, std::bit_width(dictionary.entries.size() - 1));
      page.push_back(static_cast<char>(bit_width));
      AppendHybrid(std::span(dictionary.indexes).subspan(begin, end - begin), bit_width, page);
      ARROW_RETURN_NOT_OK(sink.AddData(page, rows, Encoding::RLE_DICTIONARY));
    }
    begin = end;
  }
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(column.null_count());
  SetBounds(values, count, dictionary, statistics);
  return sink.Finish(std::move(statistics), leaf);
}

Result<ArrayPtr> WithoutNulls(const ArrayPtr& values) {
  if (values->null_count() == 0) return values;
  std::vector<int64_t> valid(values->length() - values->null_count() + 1);
  for (int64_t i = 0, count = 0; i < values->length(); ++i) {
    valid[count] = i;
    count += static_cast<int64_t>(arrow::bit_util::GetBit(values->null_bitmap_data(), values->offset() + i));
  }
  valid.pop_back();
  return TakeRows(values, valid);
}

}  // namespace

bool IsFlatType(const arrow::DataType& type) {
  using arrow::Type;
  if (type.id() == Type::TIMESTAMP)
    return static_cast<const arrow::TimestampType&>(type).unit() != arrow::TimeUnit::SECOND;
  constexpr std::array kFlat = {Type::INT32,  Type::INT64,  Type::FLOAT,  Type::DOUBLE,
                                Type::DATE32, Type::STRING, Type::BINARY, Type::DECIMAL128};
  return std::ranges::find(kFlat, type.id()) != kFlat.end();
}

Result<ParquetChunk> EncodeChunk(const ArrayPtr& values, const parquet::ColumnDescriptor& leaf,
                                 arrow::Compression::type compression) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr dense, WithoutNulls(values));
  const auto encode = [&](const auto& view) { return EncodePages(view, *values, leaf, compression); };
  const arrow::ArrayData& data = *dense->data();
  switch (leaf.physical_type()) {
    case parquet::Type::INT32:
      return encode(Numbers<int32_t>{data.GetValues<int32_t>(1)});
    case parquet::Type::INT64:
      return encode(Numbers<int64_t>{data.GetValues<int64_t>(1)});
    case parquet::Type::FLOAT:
      return encode(Numbers<float>{data.GetValues<float>(1)});
    case parquet::Type::DOUBLE:
      return encode(Numbers<double>{data.GetValues<double>(1)});
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return encode(Decimals{data.GetValues<uint64_t>(1, 2 * data.offset), leaf.type_length()});
    default:
      return encode(Strings(data));
  }
}

Result<ParquetChunk> EncodeRepeatedChunk(std::string_view value, int64_t num_rows,
                                         const parquet::ColumnDescriptor& leaf,
                                         arrow::Compression::type compression) {
  PageSink sink(compression);
  ARROW_RETURN_NOT_OK(sink.AddDictionary(BytesOf(static_cast<uint32_t>(value.size())).append(value), 1));
  std::string page;
  StartPage(leaf, nullptr, 0, num_rows, page);
  page.push_back(1);
  AppendRun(0, num_rows, 1, page);
  ARROW_RETURN_NOT_OK(sink.AddData(page, num_rows, Encoding::RLE_DICTIONARY));
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(0).set_min(std::string(value)).set_max(std::string(value));
  return sink.Finish(std::move(statistics), leaf);
}

}  // namespace cowl
