#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/short_copy.h"
#include "format/snappy.h"

namespace cowl {
namespace {

/// Repeats are sought within windows of this size, so that a place fits in two bytes.
constexpr size_t kSnappyWindow = 1 << 16;
/// The search reads this far past its place.
constexpr size_t kSearchMargin = 32;
constexpr int kPlaceBits = 13;

char* PutLiteral(std::string_view bytes, char* out) {
  const auto code = static_cast<uint32_t>(bytes.size() - 1);
  const int extra = code < 60 ? 0 : (static_cast<int>(std::bit_width(code)) + 7) / 8;
  *out++ = static_cast<char>((extra == 0 ? code : 59 + extra) << 2);
  std::memcpy(out, &code, sizeof(code));
  return CopyShort(bytes, out + extra);
}

/// For at least four bytes. It may write two too many.
char* PutCopy(size_t offset, size_t length, char* out) {
  for (; length > 64; length -= 60, out += 3) {
    const auto element = static_cast<uint32_t>(2 | (59 << 2) | (offset << 8));
    std::memcpy(out, &element, sizeof(element));
  }
  const bool is_near = length < 12 && offset < 2048;
  const auto element = static_cast<uint32_t>(
      (is_near ? 1 | ((length - 4) << 2) | (offset >> 8 << 5) : 2 | ((length - 1) << 2)) | (offset << 8));
  std::memcpy(out, &element, sizeof(element));
  return out + (is_near ? 2 : 3);
}

/// Stops up to eight bytes short of `end`.
size_t CommonLength(const char* earlier, const char* here, const char* end) {
  size_t length = 0;
  for (; end - (here + length) >= 8; length += 8) {
    const uint64_t differing =
        LoadUnaligned<uint64_t>(earlier + length) ^ LoadUnaligned<uint64_t>(here + length);
    if (differing != 0) return length + (std::countr_zero(differing) / 8);
  }
  return length;
}

/// Values of one size repeat at one distance, so the last distance is tried first. Other repeats are found by
/// a hash of six bytes: with four, digits and hex would give many that save nothing.
char* PutWindow(std::string_view window, char* out) {
  const char* const start = window.data();
  std::array<uint16_t, 1 << kPlaceBits> places{};
  size_t written = 0;
  size_t offset = 1;
  for (size_t at = 1; at + kSearchMargin <= window.size();) {
    const auto word = LoadUnaligned<uint64_t>(start + at);
    uint16_t& slot = places[((word << 16) * 0x9E3779B97F4A7C15) >> (64 - kPlaceBits)];
    const size_t place = slot;
    slot = static_cast<uint16_t>(at);
    if (((LoadUnaligned<uint64_t>(start + at - offset) ^ word) << 24) != 0) {
      if (((LoadUnaligned<uint64_t>(start + place) ^ word) << 16) != 0) {
        at += 1 + ((at - written) >> 5);
        continue;
      }
      offset = at - place;
    }
    if (const size_t size = at - written; size <= 16) {
      *out = static_cast<char>((size - 1) << 2);
      std::memcpy(out + 1, start + written, 16);
      out += size + static_cast<size_t>(size > 0);
    } else {
      out = PutLiteral({start + written, size}, out);
    }
    const size_t length = CommonLength(start + at - offset, start + at, start + window.size());
    out = PutCopy(offset, length, out);
    written = at += length;
  }
  return written < window.size() ? PutLiteral(window.substr(written), out) : out;
}

}  // namespace

std::string_view EncodeSnappy(std::string_view bytes, bool search, Scratch& scratch) {
  char* const start = scratch.Room(bytes.size() + (bytes.size() / 6) + 64);
  char* out = start;
  size_t size = bytes.size();
  for (; size >= 0x80; size >>= 7) *out++ = static_cast<char>(size | 0x80);
  *out++ = static_cast<char>(size);
  if (!search && !bytes.empty()) return {start, PutLiteral(bytes, out)};
  for (size_t at = 0; at < bytes.size(); at += kSnappyWindow)
    out = PutWindow(bytes.substr(at, kSnappyWindow), out);
  return {start, out};
}

}  // namespace cowl
