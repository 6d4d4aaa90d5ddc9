#include "memory_watch.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <tuple>

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <malloc.h>
#include <unistd.h>

namespace cowl::cli {
namespace {

int64_t ResidentBytes() {
  int64_t size = 0;
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

void WatchMemory(const std::stop_token& stop, int64_t limit) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kInterval = std::chrono::milliseconds(10);
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Clock::duration pause = kInterval;
  while (!stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
    const auto start = Clock::now();
    if (ResidentBytes() > limit / 8 * 7) {
      std::ignore = arrow::AllocateBuffer(1);  // Arrow's allocator heeds only threads that have used it.
      arrow::default_memory_pool()->ReleaseUnused();
      malloc_trim(0);
    }
    // Where that frees nothing, it must not take much of the time.
    pause = std::max(kInterval, 5 * (Clock::now() - start));
  }
}

}  // namespace

void ChooseAllocator() {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

MemoryWatch::MemoryWatch(int64_t limit) {
  if (limit > 0) thread_ = std::jthread([limit](const std::stop_token& stop) { WatchMemory(stop, limit); });
}

}  // namespace cowl::cli
