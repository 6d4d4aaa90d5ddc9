#include <array>
#include <cstdint>
#include <cstring>

#include "format/snappy.h"

namespace cowl {
namespace {

/// The longest copy, and so how far the fast loop may read and write past an element's start.
constexpr size_t kLongestCopy = 64;
/// Three bytes can stand for one such copy.
constexpr size_t kGreatestGrowth = 22;

struct Element {
  bool is_copy = false;
  size_t head = 0;  ///< The bytes of the tag and what it needs.
  size_t length = 0;
  size_t offset = 0;
};

/// Needs five bytes.
Element ElementAt(const char* in) {
  const auto tag = static_cast<uint8_t>(*in);
  uint32_t next = 0;
  std::memcpy(&next, in + 1, sizeof(next));
  const size_t high = tag >> 2;
  switch (tag & 3) {
    case 0:
      if (high < 60) return {false, 1, high + 1};
      return {false, high - 58, size_t{next & (~0U >> (8 * (63 - high)))} + 1};
    case 1:
      return {true, 2, (high & 7) + 4, (high >> 3 << 8) | (next & 0xFF)};
    case 2:
      return {true, 3, high + 1, next & 0xFFFF};
    default:
      return {true, 5, high + 1, next};
  }
}

/// What a tag says without a branch. A literal's offset stays at its length, and a rare element's below it.
struct CommonTag {
  uint16_t length;
  uint16_t offset;
  uint32_t offset_mask;
};

constexpr auto kCommonTags = [] {
  std::array<CommonTag, 256> tags{};
  for (uint16_t high = 0; high < 64; ++high) {
    const auto length = static_cast<uint16_t>(high + 1);
    tags[high * 4] = {length, high < 60 ? length : uint16_t{0}, 0};
    tags[(high * 4) + 1] = {static_cast<uint16_t>((high & 7) + 4), static_cast<uint16_t>(high >> 3 << 8),
                            0xFF};
    tags[(high * 4) + 2] = {length, 0, 0xFFFF};
    tags[(high * 4) + 3] = {length, 0, 0};
  }
  return tags;
}();

void Move16(const char* from, char* to) {
  std::array<char, 16> bytes;
  std::memcpy(bytes.data(), from, bytes.size());
  std::memcpy(to, bytes.data(), bytes.size());
}

/// Stops at the first element that is rare, repeats its own output, or is near an end.
void DecodeCommon(const char*& input, const char* input_end, char* start, size_t& written, size_t size) {
  const char* in = input;
  size_t at = written;
  while (static_cast<size_t>(input_end - in) > kLongestCopy && size - at >= kLongestCopy) {
    const size_t tag = static_cast<uint8_t>(*in);
    const CommonTag common = kCommonTags[tag];
    uint32_t next = 0;
    std::memcpy(&next, in + 1, sizeof(next));
    const size_t offset = common.offset + (next & common.offset_mask);
    if (offset < common.length || offset > at) break;
    // Literals and copies follow each other at random, so masks choose between them.
    const size_t literal = size_t{0} - static_cast<size_t>((tag & 3) == 0);
    const std::array<const char*, 2> sources = {start + at - offset, in + 1};
    const char* from = sources[literal & 1];
    Move16(from, start + at);
    for (size_t done = 16; done < common.length; done += 16) Move16(from + done, start + at + done);
    in += 1 + (tag & 3) + (((tag >> 2) + 1) & literal);
    at += common.length;
  }
  input = in;
  written = at;
}

/// A copy from less than its length away repeats a pattern. It may write 15 bytes too many.
void Repeat(char* to, size_t offset, size_t length) {
  const char* const from = to - offset;
  const char* const end = to + length;
  for (; to < end && to - from < 16; to += to - from) Move16(from, to);
  for (const char* next = from; to < end; to += 16, next += 16) Move16(next, to);
}

}  // namespace

std::optional<std::string_view> DecodeSnappy(std::string_view block, Scratch& scratch) {
  size_t size = 0;
  for (int shift = 0, more = 0x80; more != 0; shift += 7, block.remove_prefix(1)) {
    if (block.empty() || shift > 28) return std::nullopt;
    size |= static_cast<size_t>(block.front() & 0x7F) << shift;
    more = block.front() & 0x80;
  }
  if (size > block.size() * kGreatestGrowth) return std::nullopt;

  const char* in = block.data();
  const char* const end = in + block.size();
  char* out = nullptr;
  size_t at = 0;
  while (in < end) {
    std::array<char, 5> padded{};
    const auto left = static_cast<size_t>(end - in);
    if (left < padded.size()) std::memcpy(padded.data(), in, left);
    const Element element = ElementAt(left < padded.size() ? padded.data() : in);
    if (element.head > left || element.length > size - at) return std::nullopt;
    in += element.head;
    if (element.is_copy) {
      if (element.offset == 0 || element.offset > at) return std::nullopt;
      Repeat(out + at, element.offset, element.length);
    } else {
      if (element.length > left - element.head) return std::nullopt;
      if (element.length == size && in + size == end) return std::string_view(in, size);
      if (out == nullptr) out = scratch.Room(size + 16);
      std::memcpy(out + at, in, element.length);
      in += element.length;
    }
    at += element.length;
    DecodeCommon(in, end, out, at, size);
  }
  if (at != size) return std::nullopt;
  return std::string_view(out, size);
}

}  // namespace cowl
