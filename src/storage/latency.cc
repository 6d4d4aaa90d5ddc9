#include "storage/latency.h"

#include <thread>

#include "base/parallel.h"
#include "storage/stores.h"

namespace cowl {

int ReadsAtOnce(const Context& context) {
  constexpr int kRequests = 8;
  return IsRemote(context.base) && context.options.threads > 1 ? kRequests : 1;
}

Status Alongside(const Context& context, const std::function<Status()>& aside,
                 const std::function<Status()>& main) {
  if (ReadsAtOnce(context) == 1) {
    ARROW_RETURN_NOT_OK(aside());
    return main();
  }
  Status of_aside;
  std::jthread helper([&] { of_aside = Guarded(aside); });
  const Status of_main = main();
  helper.join();
  return of_aside & of_main;
}

}  // namespace cowl
