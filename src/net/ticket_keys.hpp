#pragma once

#include <openssl/ssl.h>

namespace throttlegate::net {

/// Seals session tickets with keys that all contexts share, so that a reload does not end resumption, and that are
/// replaced twice a day, so that a stolen one opens little.
void use_shared_ticket_keys(SSL_CTX* context);

}  // namespace throttlegate::net
