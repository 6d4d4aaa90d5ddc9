#include "format/parquet_hybrid.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "base/short_copy.h"
#include "format/byte_io.h"

namespace cowl {
namespace {

void AppendPacked(std::span<const uint16_t> values, int width, std::string& out) {
  if (values.empty()) return;
  const size_t groups = (values.size() + 7) / 8;
  AppendVarint(groups << 1 | 1, out);
  const size_t start = out.size();
  out.resize(start + (groups * width) + sizeof(uint32_t));
  char* next = out.data() + start;
  uint64_t bits = 0;
  int filled = 0;
  for (const uint64_t value : values) {
    bits |= value << filled;
    filled += width;
    if (filled < 32) continue;
    std::memcpy(next, &bits, sizeof(uint32_t));
    next += sizeof(uint32_t);
    bits >>= 32;
    filled -= 32;
  }
  std::memcpy(next, &bits, sizeof(uint32_t));
  out.resize(start + (groups * width));
}

/// Eight values take `kWidth` bytes, so every shift is a constant.
template <size_t kWidth>
void UnpackGroups(const char* packed, size_t groups, uint32_t* out) {
  for (; groups > 0; --groups, packed += kWidth, out += 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i)
      out[i] = (LoadUnaligned<uint64_t>(packed + (i * kWidth / 8)) >> (i * kWidth % 8)) &
               ((uint64_t{1} << kWidth) - 1);
  }
}

constexpr auto kUnpackers = []<size_t... kWidths>(std::index_sequence<kWidths...>) {
  return std::array{UnpackGroups<kWidths>...};
}(std::make_index_sequence<33>());

void Unpack(std::string_view packed, int width, std::span<uint32_t> out) {
  const size_t groups =
      packed.size() < 8 || width == 0 ? 0 : std::min(out.size() / 8, (packed.size() - 8) / width);
  kUnpackers[width](packed.data(), groups, out.data());
  for (size_t i = groups * 8; i < out.size(); ++i) {
    uint64_t bits = 0;
    packed.copy(reinterpret_cast<char*>(&bits), sizeof(bits), i * width / 8);
    out[i] = (bits >> (i * width % 8)) & ((uint64_t{1} << width) - 1);
  }
}

/// Calls `packed(first, count, bytes)` and `repeated(first, count, value)` until they have had `total`
/// numbers. The bytes run on to the end of all.
template <typename Packed, typename Repeated>
bool ForEachRun(std::string_view bytes, int width, size_t total, const Packed& packed,
                const Repeated& repeated) {
  ByteReader in(bytes);
  for (size_t done = 0; done < total;) {
    const uint64_t header = in.Varint();
    const bool is_packed = (header & 1) != 0;
    const size_t count = std::min(total - done, std::min<size_t>(total, header >> 1) * (is_packed ? 8 : 1));
    const std::string_view rest = bytes.substr(in.position());
    const std::string_view own = in.Bytes(static_cast<int64_t>(((is_packed ? count : 1) * width + 7) / 8));
    if (count == 0 || !in.ok()) return false;
    if (is_packed) {
      packed(done, count, rest);
    } else {
      uint32_t value = 0;
      own.copy(reinterpret_cast<char*>(&value), sizeof(value));
      repeated(done, count, value);
    }
    done += count;
  }
  return true;
}

}  // namespace

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void AppendRun(uint32_t value, int64_t count, int width, std::string& out) {
  AppendVarint(count << 1, out);
  out.append(reinterpret_cast<const char*>(&value), (width + 7) / 8);
}

void AppendHybrid(std::span<const uint16_t> numbers, int width, std::string& out) {
  constexpr size_t kShortestRun = 32;
  size_t packed_from = 0;
  for (size_t at = 0; at < numbers.size();) {
    size_t end = at + 1;
    while (end < numbers.size() && numbers[end] == numbers[at]) ++end;
    if (end - at < kShortestRun) {
      at += (end - at + 7) / 8 * 8;
      continue;
    }
    AppendPacked(numbers.subspan(packed_from, at - packed_from), width, out);
    AppendRun(numbers[at], static_cast<int64_t>(end - at), width, out);
    packed_from = at = end;
  }
  AppendPacked(numbers.subspan(packed_from), width, out);
}

bool DecodeHybrid(std::string_view bytes, int width, std::span<uint32_t> out) {
  return width <= 32 &&
         ForEachRun(
             bytes, width, out.size(),
             [&](size_t first, size_t count, std::string_view run) {
               Unpack(run, width, out.subspan(first, count));
             },
             [&](size_t first, size_t count, uint32_t value) { std::fill_n(&out[first], count, value); });
}

bool DecodeHybridBits(std::string_view bytes, int64_t count, uint8_t* bitmap) {
  return ForEachRun(
      bytes, 1, count,
      [&](int64_t first, int64_t length, std::string_view run) {
        arrow::internal::CopyBitmap(reinterpret_cast<const uint8_t*>(run.data()), 0, length, bitmap, first);
      },
      [&](int64_t first, int64_t length, uint32_t value) {
        arrow::bit_util::SetBitsTo(bitmap, first, length, value != 0);
      });
}

}  // namespace cowl
