#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/remote/options.h"
#include "storage/remote/wire.h"

namespace cowl::remote {

struct Request {
  std::string method = "GET";
  std::string url;
  Pairs headers;  ///< Names are in lower case.
  std::string_view body;
  std::vector<std::string> secrets;  ///< Blanked wherever a server's complaint repeats them.
  /// For a service of this machine, which may well be missing: no proxy, and little patience.
  bool is_nearby = false;
};

struct Reply {
  bool ok() const { return status >= 200 && status < 300; }
  /// By its name in lower case. Empty if it is missing.
  std::string Header(std::string_view name) const;
  /// What went wrong, for a message. It holds nothing of the request but its host.
  std::string Complaint() const;

  int status = 0;  ///< 0 if no whole reply came, and then `body` says why.
  Pairs headers;
  std::string body;
  std::string host;
  bool is_transient = false;  ///< Whether another try may do better.
  /// Whether a try may have taken effect without saying so. A refusal may then be due to that very try.
  bool in_doubt = false;
};

/// Requests through libcurl, which is loaded at the first one. Redirects are not followed. Thread-safe.
/// Once the caller has cancelled, each request gets one try and little patience, which is enough to tidy up.
class Http {
 public:
  explicit Http(const StoreOptions& options);

  /// One try. Fails only if no request can be made at all.
  Result<Reply> Send(const Request& request) const;
  /// Calls `attempt`, with growing and scattered pauses, until it fails or its reply is not transient.
  Result<Reply> Retry(const std::function<Result<Reply>()>& attempt) const;
  Result<Reply> SendWithRetries(const Request& request) const;

 private:
  /// False if it is cancelled.
  bool Pause(std::chrono::milliseconds time) const;

  int max_retries_;
  std::chrono::milliseconds connect_timeout_;
  std::chrono::milliseconds timeout_;
  std::string ca_bundle_;
  std::string proxy_;
  std::function<bool()> cancelled_;
  mutable std::atomic<bool> has_connected_ = false;
};

/// Sleeps for half to all of `time`, so that rivals fall out of step.
void SleepAbout(std::chrono::milliseconds time);

}  // namespace cowl::remote
