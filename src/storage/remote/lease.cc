#include "storage/remote/lease.h"

#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <ctime>

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cowl::remote {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view kOwnerPrefix = "cowl ";
/// Servers give some times to the second.
constexpr std::chrono::seconds kClockGrain{1};
/// Java beats once a minute and counts two missed beats as death.
constexpr std::chrono::seconds kSparkHeartbeatLife{150};
/// What a new table stores as `hoodie.write.lock.filesystem.expire`.
constexpr std::chrono::minutes kSparkLockLife{10};
/// A heartbeat that runs out costs a whole write, and one that lingers hinders nobody.
constexpr int kLeasesPerHeartbeat = 3;

/// The same for two processes just if a process id means the same to both. "-" if there is no telling.
std::string ThisMachine() {
  const auto boot = posix::Open("/proc/sys/kernel/random/boot_id", O_RDONLY);
  struct stat ids{};
  std::array<char, 256> host{};
  if (!boot.ok() || stat("/proc/self/ns/pid", &ids) != 0 || gethostname(host.data(), host.size() - 1) != 0) {
    return "-";
  }
  const std::string name = posix::ReadStart(*boot) + std::to_string(ids.st_ino) + host.data();
  return absl::BytesToHexString(Sha256(name).substr(0, 12));
}

class Heartbeat final : public StorageLock {
 public:
  Heartbeat(std::shared_ptr<RemoteStorage> storage, std::string path, std::string owner, milliseconds life,
            milliseconds born)
      : storage_(std::move(storage)),
        path_(std::move(path)),
        owner_(std::move(owner)),
        life_(life),
        good_until_(born + life),
        renewer_(Renewing(life / 6, [this] { Renew(); })) {}

  ~Heartbeat() override {
    renewer_ = {};
    if (!Check().ok() && !IsOurs().ValueOr(false)) return;
    // If this fails the file runs out, and the next writer removes it.
    std::ignore =
        abandoned_ ? storage_->Put(path_, std::string(kOwnerPrefix) + "gone") : storage_->Delete(path_);
  }

  Status Check() const override {
    if (Uptime() < good_until_.load()) return Status::OK();
    return Conflict("the heartbeat ", path_, " ran out or was removed");
  }

  void Abandon() override { abandoned_ = true; }

 private:
  Result<bool> IsOurs() const {
    const auto file = storage_->Fetch(path_);
    if (Is(file.status(), ErrorKind::kNotFound)) return false;
    ARROW_RETURN_NOT_OK(file);
    return file->bytes == owner_;
  }

  /// Once it has run out it stays so, since someone may have begun to roll the write back.
  void Renew() {
    const milliseconds start = Uptime();
    const Result<bool> is_ours = IsOurs();
    if (is_ours.ok() && !*is_ours) good_until_ = milliseconds(0);
    if (is_ours.ok() && Check().ok() && storage_->Refresh(path_, owner_).ok() && Check().ok()) {
      good_until_ = start + life_;
    }
  }

  const std::shared_ptr<RemoteStorage> storage_;
  const std::string path_;
  const std::string owner_;
  const milliseconds life_;
  std::atomic<milliseconds> good_until_;
  bool abandoned_ = false;
  std::jthread renewer_;
};

}  // namespace

milliseconds Uptime() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
}

std::string NewOwner(milliseconds lease) {
  return std::string(kOwnerPrefix) +
         Join({std::to_string(lease.count()), ThisMachine(), std::to_string(getpid()), RandomUuid()}, " ");
}

bool IsCowlOwner(std::string_view owner) { return owner.starts_with(kOwnerPrefix); }

bool HasGone(std::string_view owner, const Piece& file) {
  const auto words = Split(owner, ' ');
  // Any other form was abandoned, or came with a copy of a table on a local disk.
  if (words.size() < 5) return true;
  if (file.now - file.modified > milliseconds(ParseInt(words[1]).value_or(0)) + kClockGrain) return true;
  const auto process = static_cast<pid_t>(ParseInt(words[3]).value_or(0));
  return process > 0 && words[2] != "-" && words[2] == ThisMachine() && kill(process, 0) != 0 &&
         errno == ESRCH;
}

bool IsStaleSparkLock(const Piece& file) { return file.now - file.modified > kSparkLockLife; }

std::jthread Renewing(milliseconds period, std::function<void()> renew) {
  return std::jthread([period, renew = std::move(renew)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any wake;
    std::unique_lock lock(mutex);
    while (!wake.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
      // A renewal that fails shows when the lease runs out.
      std::ignore = Guarded([&] {
        renew();
        return Status::OK();
      });
    }
  });
}

Result<std::unique_ptr<StorageLock>> TakeWithin(
    milliseconds wait, const std::function<Result<std::unique_ptr<StorageLock>>()>& take) {
  const milliseconds deadline = Uptime() + wait;
  for (milliseconds pause{100};; pause = std::min(pause * 2, milliseconds{400})) {
    auto lock = take();
    if (Is(lock.status(), ErrorKind::kOutcomeUnknown)) return Definite(lock.status());
    const milliseconds left = deadline - Uptime();
    if (!Is(lock.status(), ErrorKind::kConflict) || left <= milliseconds(0)) return lock;
    SleepAbout(std::min(pause, 2 * left));
  }
}

Status LockIsTaken(const std::string& path, bool by_spark) {
  return Conflict(by_spark ? "a Spark job" : "another writer", " holds the lock ", path);
}

Status LockIsLost(const std::string& path) {
  return Conflict("the lock ", path, " ran out, or another writer took it over");
}

Result<std::unique_ptr<StorageLock>> RemoteStorage::Hold(const std::string& path) {
  const milliseconds life = options_.lease * kLeasesPerHeartbeat;
  const milliseconds start = Uptime();
  std::string owner = NewOwner(life);
  Status status = PutNew(path, owner);
  if (Is(status, ErrorKind::kConflict)) {
    ARROW_ASSIGN_OR_RAISE(const bool is_held, IsHeld(path));
    if (is_held) return Conflict("another writer holds ", path);
    status = Put(path, owner);
  }
  ARROW_RETURN_NOT_OK(Definite(status));
  return std::make_unique<Heartbeat>(shared_from_this(), path, std::move(owner), life, start);
}

Result<bool> RemoteStorage::IsHeld(const std::string& path) {
  const auto file = Fetch(path);
  if (Is(file.status(), ErrorKind::kNotFound)) return false;
  ARROW_RETURN_NOT_OK(file);
  return IsCowlOwner(file->bytes) ? !HasGone(file->bytes, *file)
                                  : file->now - file->modified < kSparkHeartbeatLife;
}

}  // namespace cowl::remote
