#pragma once

namespace throttlegate::policy {

/// The tokens that the app has accepted, by bucket. Of fixed size, shared by all workers, and kept across reloads.
class TokenProofs {
 public:
  TokenProofs();
};

}  // namespace throttlegate::policy
