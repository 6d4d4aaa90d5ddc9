#pragma once

#include <optional>
#include <string_view>

#include "base/scratch.h"

// Raw Snappy blocks. conda-forge's library makes three calls for each element, and copies what was stored
// without compression.

namespace cowl {

/// The bytes that a block stands for, or nothing if it is malformed. They lie in `scratch`, or in the block
/// itself if that is one literal.
std::optional<std::string_view> DecodeSnappy(std::string_view block, Scratch& scratch);

/// A block in `scratch`, for less than 4 GiB. Unless it is to `search` for repeats, it is one literal.
std::string_view EncodeSnappy(std::string_view bytes, bool search, Scratch& scratch);

}  // namespace cowl
