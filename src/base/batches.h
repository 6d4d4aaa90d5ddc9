#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "cowl/error.h"

namespace cowl {

/// Gives `work` the items in order, at most `size` at a time, until it fails.
template <typename T>
Status InBatches(std::span<const T> items, size_t size,
                 const std::function<Status(std::span<const T>)>& work) {
  for (size_t start = 0; start < items.size(); start += size) {
    ARROW_RETURN_NOT_OK(work(items.subspan(start, std::min(size, items.size() - start))));
  }
  return Status::OK();
}

}  // namespace cowl
