#pragma once

#include <cstdint>
#include <span>

#include "base/arrays.h"

namespace cowl {

struct Edit {
  static constexpr int64_t kDrop = -1;

  int64_t row = 0;
  int64_t source = kDrop;  ///< The row of the new values that takes its place.
};

/// `values` with some rows replaced or dropped. The edits ascend by row. What lies between them is copied in
/// runs.
Result<ArrayPtr> Patch(const ArrayPtr& values, const ArrayPtr& new_values, std::span<const Edit> edits);
/// The same, in the memory of `values` where nobody else has it and every new value fits the old one's place.
Result<ArrayPtr> PatchOwn(ArrayPtr values, const ArrayPtr& new_values, std::span<const Edit> edits);
/// Whether each edit would put just the value that is there, bit for bit. None may drop its row.
bool ChangesNothing(const arrow::Array& values, const arrow::Array& new_values, std::span<const Edit> edits);

}  // namespace cowl
