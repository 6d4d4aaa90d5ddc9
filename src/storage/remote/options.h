#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "cowl/error.h"
#include "cowl/options.h"

namespace cowl::remote {

/// OpenOptions::storage_options, checked, with the environment behind them. An option is asked for by the
/// first of its names in options.cc. One that is not set is empty.
class StoreOptions {
 public:
  static Result<StoreOptions> Parse(const Settings& options);

  /// From the options alone, or from the environment alone.
  std::string Given(std::string_view name) const;
  std::string Inherited(std::string_view name) const;
  std::string Get(std::string_view name) const;
  bool IsOn(std::string_view name) const;
  /// Without its last slash. One that is no HTTP URL, or holds a password, is refused.
  Result<std::string> Url(std::string_view name) const;
  Result<std::string> CheckUrl(std::string_view name, std::string url) const;

  int max_retries = 9;
  std::chrono::milliseconds connect_timeout{10'000};
  /// How long a request may make no progress.
  std::chrono::milliseconds timeout{30'000};
  /// How long a lock outlives an owner that has stopped renewing it. Less than writers wait by default.
  std::chrono::milliseconds lease{40'000};
  std::function<bool()> cancelled;  ///< May be null.

 private:
  Settings given_;
  Settings inherited_;
};

}  // namespace cowl::remote
