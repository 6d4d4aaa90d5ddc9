#include "storage/context.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include <sched.h>

#include "base/arrays.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cowl/explain.h"
#include "storage/memory.h"
#include "storage/stores.h"

namespace cowl {
namespace {

/// On a store, this many more threads than cores keep the cores busy while requests are on their way.
constexpr int kThreadsThatWait = 8;

int AvailableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

Result<Context> Context::Make(std::string_view path, OpenOptions options) {
  if (options.threads < 0) return InvalidInput("the number of threads cannot be negative");
  if (options.memory_limit < 0) return InvalidInput("the memory limit cannot be negative");
  // Here, before there are tasks: Arrow's registry cannot grow while another thread looks something up in it.
  ARROW_RETURN_NOT_OK(InitCompute());
  ARROW_ASSIGN_OR_RAISE(std::string base, ResolvePath(path));
  if (options.memory_limit == 0) options.memory_limit = DefaultMemoryLimit();
  if (options.threads == 0) {
    const int wanted = AvailableCores() + (IsRemote(base) ? kThreadsThatWait : 0);
    options.threads = std::min(wanted, ThreadsWithin(options.memory_limit));
  }
  if (!options.storage) {
    ARROW_ASSIGN_OR_RAISE(options.storage, OpenStorage(base, options.storage_options, options.cancelled));
  }
  return Context{std::move(base), std::move(options)};
}

std::string Context::Path(std::string_view relative) const { return JoinPath(base, relative); }

void Context::Warn(std::string_view message) const {
  if (options.on_warning) options.on_warning(message);
}

void Context::Count(std::string_view what, int64_t amount) const {
  if (options.explain) options.explain->Count(what, amount);
}

void Context::Report(const Progress& progress) const {
  if (options.on_progress) options.on_progress(progress);
}

Status Context::CheckCancelled() const {
  return options.cancelled && options.cancelled() ? Status::Cancelled("interrupted") : Status::OK();
}

Status Context::Run(std::string_view phase, size_t count, const std::function<Status(size_t)>& task) const {
  std::mutex mutex;
  Progress progress{phase, "file groups", 0, static_cast<int64_t>(count)};
  return ParallelFor(options.threads, count, [&](size_t i) {
    ARROW_RETURN_NOT_OK(CheckCancelled());
    ARROW_RETURN_NOT_OK(task(i));
    if (!phase.empty()) {
      const std::scoped_lock lock(mutex);
      ++progress.done;
      Report(progress);
    }
    return Status::OK();
  });
}

PhaseTimer::~PhaseTimer() {
  if (!context_.options.explain) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  context_.options.explain->Time(phase_, elapsed.count());
}

}  // namespace cowl
