#pragma once

#include <cstdint>
#include <thread>

namespace cowl::cli {

/// Has Arrow allocate with malloc, and malloc reuse large blocks. That is as fast as Arrow's own allocator,
/// and holds less. Call it before any thread starts.
void ChooseAllocator();

/// Allocators keep freed memory for reuse. While this lives, they are made to give it back whenever the
/// process nears its limit. That is a choice for the whole process, so the library leaves it to the command.
class MemoryWatch {
 public:
  /// With a limit of 0 it does nothing.
  explicit MemoryWatch(int64_t limit);

 private:
  std::jthread thread_;
};

}  // namespace cowl::cli
