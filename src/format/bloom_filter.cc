#include "format/bloom_filter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include <arrow/array/array_binary.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/base64.h"
#include "format/bloom_hash.h"
#include "format/byte_io.h"

// A SIMPLE filter is a header (int32 -1, int32 hash count, byte 1, int32 bit count) and its bits. A
// DYNAMIC_V0 filter is that header, int32 keys per row, int32 keys in the last row, int32 rows, and a SIMPLE
// for each row.

namespace cowl {
namespace {

constexpr std::string_view kSimple = "SIMPLE";
constexpr std::string_view kDynamic = "DYNAMIC_V0";
constexpr int32_t kFilterVersion = -1;
constexpr uint8_t kMurmur = 1;
/// The least rate that a double can hold needs 1075.
constexpr int32_t kMaxHashes = 2048;
constexpr size_t kLanes = BloomHasher::kLanes;

using Shape = BloomFilter::Shape;

int64_t ByteCount(Shape shape) { return (int64_t{shape.bit_count} + 7) / 8; }

Shape ShapeFor(int64_t key_count, double false_positive_rate) {
  constexpr double kLn2 = std::numbers::ln2;
  const double bits_per_key = -std::log(std::clamp(false_positive_rate, 1e-100, 0.5)) / (kLn2 * kLn2);
  return {.hash_count = static_cast<int32_t>(std::ceil(bits_per_key * kLn2)),
          .bit_count =
              std::max(static_cast<int32_t>(std::ceil(bits_per_key * static_cast<double>(key_count))), 64)};
}

Shape ReadShape(ByteReader& in) {
  if (in.BigEndian<int32_t>() != kFilterVersion) in.Fail("the version is unknown");
  Shape shape{.hash_count = in.BigEndian<int32_t>()};
  if (in.Byte() != kMurmur) in.Fail("the hash function is not Murmur");
  shape.bit_count = in.BigEndian<int32_t>();
  if (shape.hash_count < 1 || shape.hash_count > kMaxHashes || shape.bit_count < 1)
    in.Fail("a size is wrong");
  return shape;
}

void WriteShape(Shape shape, ByteWriter& out) {
  out.BigEndian(kFilterVersion);
  out.BigEndian(shape.hash_count);
  out.Byte(kMurmur);
  out.BigEndian(shape.bit_count);
}

void SetBits(std::span<const std::string_view> keys, Shape shape, std::string& row) {
  auto* const bytes = reinterpret_cast<uint8_t*>(row.data());
  BloomHasher hasher;
  for (size_t first = 0; first < keys.size(); first += kLanes) {
    const size_t count = std::min(kLanes, keys.size() - first);
    hasher.Start(keys.subspan(first, count));
    for (int32_t hash = 0; hash < shape.hash_count; ++hash) {
      const BloomHasher::Lanes& bits = hasher.Next(shape.bit_count);
#pragma GCC unroll 4
      for (size_t lane = 0; lane < count; ++lane) bytes[bits[lane] / 8] |= 1U << (bits[lane] % 8);
    }
  }
}

/// Those of `lanes` whose bit is set in `row`.
uint64_t TestBits(std::string_view row, const BloomHasher::Lanes& bits, uint64_t lanes) {
  uint64_t found = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    found |= ((uint64_t{static_cast<uint8_t>(row[bits[lane] / 8])} >> (bits[lane] % 8)) & 1U) << lane;
  }
  return found;
}

}  // namespace

Result<BloomFilter> BloomFilter::Parse(std::string_view base64, std::string_view type_code) {
  if (!type_code.empty() && type_code != kSimple && type_code != kDynamic) {
    return Unsupported("bloom filters of type ", Quoted(type_code), " are not supported");
  }
  ARROW_ASSIGN_OR_RAISE(std::string bytes, At("the bloom filter", DecodeBase64(base64)));
  BloomFilter filter;
  filter.bytes_ = std::make_shared<const std::string>(std::move(bytes));
  ByteReader in(*filter.bytes_);
  filter.shape_ = ReadShape(in);
  if (type_code == kDynamic) {
    filter.keys_per_row_ = in.BigEndian<int32_t>();
    filter.keys_in_last_row_ = in.BigEndian<int32_t>();
    const auto row_count = in.BigEndian<int32_t>();
    if (filter.keys_per_row_ < 1 || row_count < 1) in.Fail("a size is wrong");
    for (int32_t row = 0; row < row_count && in.ok(); ++row) {
      if (ReadShape(in) != filter.shape_) in.Fail("its rows differ in size");
      filter.rows_.push_back(in.Bytes(ByteCount(filter.shape_)));
    }
  } else {
    filter.rows_.push_back(in.Bytes(ByteCount(filter.shape_)));
  }
  if (in.remaining() > 0) in.Fail("there is more after the last row");
  ARROW_RETURN_NOT_OK(At("the bloom filter", in.status()));
  return filter;
}

BloomFilter::Matches BloomFilter::Probe(std::span<const std::string_view> keys) const {
  struct Candidates {
    size_t row;
    uint64_t lanes;  ///< The keys whose bits have all been set in that row so far.
  };
  Matches matches{.rows = std::vector<bool>(rows_.size())};
  BloomHasher hasher;
  std::vector<Candidates> live;
  for (size_t first = 0; first < keys.size(); first += kLanes) {
    const size_t count = std::min(kLanes, keys.size() - first);
    hasher.Start(keys.subspan(first, count));
    live.clear();
    for (size_t row = 0; row < rows_.size(); ++row) live.push_back({row, ~uint64_t{0} >> (kLanes - count)});
    for (int32_t hash = 0; hash < shape_.hash_count && !live.empty(); ++hash) {
      const BloomHasher::Lanes& bits = hasher.Next(shape_.bit_count);
      for (Candidates& each : live) each.lanes = TestBits(rows_[each.row], bits, each.lanes);
      std::erase_if(live, [](const Candidates& each) { return each.lanes == 0; });
    }
    uint64_t found = 0;
    for (const Candidates& each : live) {
      matches.rows[each.row] = true;
      found |= each.lanes;
    }
    for (; found != 0; found &= found - 1)
      matches.keys.push_back(static_cast<int64_t>(first) + std::countr_zero(found));
  }
  return matches;
}

bool BloomFilter::HasKeysInOrder(int64_t key_count) const {
  return keys_in_last_row_ > 0 && keys_in_last_row_ <= keys_per_row_ &&
         key_count == ((std::ssize(rows_) - 1) * keys_per_row_) + keys_in_last_row_;
}

BloomFilterBuilder::BloomFilterBuilder(double false_positive_rate)
    : false_positive_rate_(false_positive_rate), shape_(ShapeFor(kKeysPerRow, false_positive_rate)) {}

std::optional<BloomFilterBuilder> BloomFilterBuilder::Resume(const BloomFilter& filter, int64_t key_count) {
  if (filter.keys_per_row() != kKeysPerRow || !filter.HasKeysInOrder(key_count)) return std::nullopt;
  BloomFilterBuilder builder(std::exp2(-filter.shape_.hash_count));
  builder.shape_ = filter.shape_;
  builder.rows_.assign(filter.rows_.begin(), filter.rows_.end());
  builder.key_count_ = key_count;
  return builder;
}

void BloomFilterBuilder::Add(const arrow::StringArray& keys) {
  if (rows_.empty() && std::ssize(early_keys_) + keys.length() <= kKeysPerRow) {
    for (int64_t i = 0; i < keys.length(); ++i) early_keys_.push_back(keys.GetView(i));
    early_buffers_.push_back(keys.value_data());
    return;
  }
  std::vector<std::string_view> views = std::exchange(early_keys_, {});
  views.reserve(views.size() + keys.length());
  for (int64_t i = 0; i < keys.length(); ++i) views.push_back(keys.GetView(i));
  for (std::span<const std::string_view> rest = views; !rest.empty();) {
    if (key_count_ % kKeysPerRow == 0) rows_.emplace_back(ByteCount(shape_), '\0');
    const int64_t count = std::min<int64_t>(std::ssize(rest), kKeysPerRow - (key_count_ % kKeysPerRow));
    SetBits(rest.first(count), shape_, rows_.back());
    rest = rest.subspan(count);
    key_count_ += count;
  }
  early_buffers_.clear();
}

BloomFilterBuilder::Serialized BloomFilterBuilder::Finish() {
  ByteWriter out;
  if (rows_.empty()) {
    const Shape shape = ShapeFor(std::ssize(early_keys_), false_positive_rate_);
    std::string row(ByteCount(shape), '\0');
    SetBits(early_keys_, shape, row);
    WriteShape(shape, out);
    out.Bytes(row);
    return {EncodeBase64(out.Finish()), std::string(kSimple)};
  }
  WriteShape(shape_, out);
  out.BigEndian(static_cast<int32_t>(kKeysPerRow));
  out.BigEndian(static_cast<int32_t>(key_count_ - ((std::ssize(rows_) - 1) * kKeysPerRow)));
  out.BigEndian(static_cast<int32_t>(rows_.size()));
  for (const std::string& row : rows_) {
    WriteShape(shape_, out);
    out.Bytes(row);
  }
  return {EncodeBase64(out.Finish()), std::string(kDynamic)};
}

}  // namespace cowl
