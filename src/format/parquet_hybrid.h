#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Parquet's mix of runs and bit-packed groups of eight, in which it stores levels and dictionary indexes.

namespace cowl {

void AppendVarint(uint64_t value, std::string& out);
void AppendRun(uint32_t value, int64_t count, int width, std::string& out);
void AppendHybrid(std::span<const uint16_t> numbers, int width, std::string& out);

/// Fills `out`. False if the bytes end too soon.
bool DecodeHybrid(std::string_view bytes, int width, std::span<uint32_t> out);
/// The same for a width of one, into `count` bits of a bitmap.
bool DecodeHybridBits(std::string_view bytes, int64_t count, uint8_t* bitmap);

}  // namespace cowl
