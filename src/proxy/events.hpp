#pragma once

#include <chrono>
#include <span>

#include "context.hpp"

namespace throttlegate::proxy {

/// Counts and logs what the plan in `space` came to.
void report_admission(Context& context, const Generation& generation, Workspace& space,
                      std::span<const policy::Decision> decisions);

/// `status` is 499 if the client left before any answer.
void report_access(Context& context, const Generation& generation, Workspace& space, unsigned status,
                   std::chrono::steady_clock::duration duration);

/// For a connection that is turned away; `reason` names the setting.
void report_refused_connection(Context& context, std::string_view event, const base::Peer& peer,
                               std::string_view reason);

}  // namespace throttlegate::proxy
