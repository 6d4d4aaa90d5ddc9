#pragma once

#include <functional>

#include "storage/context.h"

namespace cowl {

/// How many of a table's small files to read at once. From a store, such reads wait on the network and not on
/// a core. A handle that was given one thread keeps to it, so that its calls come in a fixed order.
int ReadsAtOnce(const Context& context);

/// Runs two steps that do not depend on each other: on a store at once, and else in this order. `main` runs
/// on the caller's thread. If both fail, the error is that of `aside`.
Status Alongside(const Context& context, const std::function<Status()>& aside,
                 const std::function<Status()>& main);

}  // namespace cowl
