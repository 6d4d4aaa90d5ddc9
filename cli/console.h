#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cowl/io.h"
#include "cowl/options.h"

namespace cowl::cli {

class ProgressBar;

/// The process's side of a command: its standard streams, its signals and the flags that every command has.
/// The first Ctrl-C or SIGTERM asks the work to stop, and a second ends the process.
class Console {
 public:
  Console(int threads, int64_t memory_limit, Settings storage_options);
  ~Console();

  /// With the threads, memory limit, progress bar, warnings and Ctrl-C wired in.
  OpenOptions open_options();
  /// Makes later open_options() collect figures, which go to standard error when the command ends.
  void EnableExplain();

  /// A line on standard output. That its reader has left is no error.
  Status Print(std::string_view line);
  bool reader_left() const { return reader_left_; }
  /// WriteOutput that gives way to Ctrl-C, keeps the progress bar out of the rows, and refuses to send a
  /// binary format to a terminal.
  Result<OutputResult> Print(const Rows& rows, const OutputOptions& options = {});
  /// A line on standard error, after "cowl: ". Thread-safe.
  void Report(std::string_view message);

  /// For a shell, before it shows its prompt.
  void ClearProgress();

  static bool Interrupted();
  /// For a shell, which carries on after Ctrl-C.
  static void ClearInterrupt();
  /// Ends the process by the signal that interrupted it, if one did, so that a calling script stops too.
  static void EndIfInterrupted();

 private:
  int threads_;
  int64_t memory_limit_;
  Settings storage_options_;
  bool reader_left_ = false;
  std::shared_ptr<Explain> explain_;
  std::unique_ptr<ProgressBar> progress_;
};

}  // namespace cowl::cli
