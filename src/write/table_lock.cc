#include "write/table_lock.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/errors.h"
#include "storage/fenced_storage.h"
#include "storage/latency.h"
#include "storage/stores.h"

namespace cowl {
namespace {

constexpr std::string_view kLockFailure = "cannot lock the table within ";
/// How soon a wait for the lock notices that it has been cancelled.
constexpr int64_t kLockSliceMs = 250;

thread_local Turn* current_turn = nullptr;

Context Unfenced(Context context) {
  if (const auto fenced = std::dynamic_pointer_cast<FencedStorage>(context.options.storage))
    context.options.storage = fenced->inner();
  return context;
}

/// Spark neither renews its lock nor frees it by dying, so we go by the expiry that it goes by itself. That
/// takes nothing from a Cowl process, which holds an OS lock too. The stores' leases see to their own.
Result<bool> BreakExpiredLock(const Context& context, const TableConfig& config) {
  const std::chrono::minutes expiry(config.GetInt("hoodie.write.lock.filesystem.expire", 0));
  if (expiry.count() <= 0 || IsRemote(config.write.lock_path)) return false;
  Storage& storage = context.storage();
  const auto file = storage.Stat(config.write.lock_path);
  if (!file.ok() || std::chrono::floor<std::chrono::minutes>(storage.Now() - file->modified) < expiry)
    return false;
  ARROW_RETURN_NOT_OK(storage.Delete(config.write.lock_path));
  return true;
}

Result<std::shared_ptr<StorageLock>> AwaitLock(const Context& context, const TableConfig& config) {
  const PhaseTimer timer(context, "waiting for the lock");
  for (int64_t left = config.write.lock_wait_ms;; left -= kLockSliceMs) {
    auto lock = context.storage().Lock(config.write.lock_path,
                                       std::chrono::milliseconds(std::clamp<int64_t>(left, 0, kLockSliceMs)));
    if (lock.ok()) return std::shared_ptr<StorageLock>(std::move(lock).ValueUnsafe());
    if (!Is(lock.status(), ErrorKind::kConflict)) return At("cannot lock the table", Definite(lock.status()));
    ARROW_ASSIGN_OR_RAISE(const bool broken, BreakExpiredLock(context, config));
    if (left <= kLockSliceMs && !broken)
      return Conflict(kLockFailure, config.write.lock_wait_ms, " ms: ", lock.status().message());
    ARROW_RETURN_NOT_OK(context.CheckCancelled());
  }
}

auto TimelineSettings(const TableConfig& config) {
  return std::tie(config.version, config.timeline_folder, config.archive_folder, config.utc_timeline);
}

/// Nobody else changes a locked table, so its settings need not be read before its timeline.
Result<TableState> LoadLocked(const Context& context, const TableConfig& earlier) {
  TableConfig config;
  Result<Timeline> timeline;
  ARROW_RETURN_NOT_OK(Alongside(
      context, [&] { return TableConfig::Load(context).Value(&config); },
      [&] {
        timeline = Timeline::Load(context, earlier);
        return Status::OK();
      }));
  if (TimelineSettings(config) != TimelineSettings(earlier)) timeline = Timeline::Load(context, config);
  ARROW_RETURN_NOT_OK(timeline);
  return TableState{context, std::move(config), *std::move(timeline)};
}

}  // namespace

Result<LockedTable> LockedTable::LockUnchecked(const Context& context, const TableConfig& config) {
  LockedTable table;
  Context fenced = Unfenced(context);
  if (current_turn != nullptr && current_turn->path_ == config.write.lock_path)
    table.lock = current_turn->lock_;
  if (!table.lock) {
    ARROW_ASSIGN_OR_RAISE(table.lock, AwaitLock(fenced, config));
  }
  fenced.options.storage = std::make_shared<FencedStorage>(fenced.options.storage, table.lock);
  ARROW_ASSIGN_OR_RAISE(table.state, LoadLocked(fenced, config));
  return table;
}

Result<LockedTable> LockedTable::Lock(const Context& context, const TableConfig& config) {
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockUnchecked(context, config));
  ARROW_RETURN_NOT_OK(CheckWritable(context, table.state.config));
  return table;
}

Status LockedTable::Reload() { return LoadLocked(state.context, state.config).Value(&state); }

bool IsLockTimeout(const Status& status) { return status.message().starts_with(kLockFailure); }

Result<std::unique_ptr<Turn>> Turn::Take(const Context& context, const TableConfig& config) {
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::LockUnchecked(context, config));
  return std::make_unique<Turn>(config.write.lock_path, std::move(table.lock));
}

void Turn::Yield() {
  for (Turn* turn = current_turn; turn != nullptr; turn = turn->outer_) turn->lock_.reset();
}

Turn::Turn(std::string path, std::shared_ptr<StorageLock> lock)
    : path_(std::move(path)), lock_(std::move(lock)), outer_(std::exchange(current_turn, this)) {}

Turn::~Turn() { current_turn = outer_; }

}  // namespace cowl
