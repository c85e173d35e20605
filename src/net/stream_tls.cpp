#include <openssl/ssl.h>

#include "throttlegate/net/stream.hpp"
#include "tls_error.hpp"

namespace throttlegate::net {

Task<std::optional<base::Error>> Stream::start_tls(Waker& waker, TlsSession session, Instant deadline) {
  tls_ = std::move(session);
  SSL_set_fd(tls_.get(), socket_.get());
  for (;;) {
    const int result = SSL_do_handshake(tls_.get());
    tls_may_have_more_ = result == 1 && has_buffered_tls();
    if (result == 1) co_return std::nullopt;
    const int error = SSL_get_error(tls_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) break;
    if (now() >= deadline) co_return base::Error{"the TLS handshake timed out"};
    watch_.await(error == SSL_ERROR_WANT_READ ? Direction::read : Direction::write);
    co_await waker.wait_until(deadline);
  }
  says_goodbye_ = false;
  const std::string reason = take_tls_error();
  const long verdict = SSL_get_verify_result(tls_.get());
  co_return base::Error{verdict == X509_V_OK ? reason : reason + ": " + X509_verify_cert_error_string(verdict)};
}

Io Stream::explain_tls_result(int result) {
  switch (SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_WANT_READ: watch_.note_blocked(Direction::read); return Io::blocked;
    case SSL_ERROR_WANT_WRITE: watch_.note_blocked(Direction::write); return Io::blocked;
    case SSL_ERROR_ZERO_RETURN: return Io::closed;
    default:
      // That includes a close without close_notify, which anyone on the path can cause.
      ERR_clear_error();
      says_goodbye_ = false;
      return Io::failed;
  }
}

bool Stream::has_buffered_tls() const noexcept { return SSL_has_pending(tls_.get()) == 1; }

Transfer Stream::read_tls(std::span<char> space) {
  std::size_t total = 0;
  do {
    std::size_t bytes = 0;
    const int result = SSL_read_ex(tls_.get(), space.data() + total, space.size() - total, &bytes);
    if (result != 1) {
      const Io state = explain_tls_result(result);
      // OpenSSL repeats a close or a failure, so the bytes before it can go first.
      tls_may_have_more_ = state != Io::blocked || SSL_want_write(tls_.get());
      return {total > 0 ? Io::moved : state, total};
    }
    total += bytes;
  } while (total < space.size() && has_buffered_tls());

  // OpenSSL does not say whether it has emptied the socket, so only a read that blocks shows that.
  tls_may_have_more_ = has_buffered_tls();
  return {Io::moved, total};
}

Transfer Stream::write_tls(std::string_view data) {
  std::size_t total = 0;
  while (total < data.size()) {
    std::size_t bytes = 0;
    const int result = SSL_write_ex(tls_.get(), data.data() + total, data.size() - total, &bytes);
    if (result != 1) {
      const Io state = explain_tls_result(result) == Io::blocked ? Io::blocked : Io::failed;
      return {total > 0 ? Io::moved : state, total};
    }
    total += bytes;
  }
  return {Io::moved, total};
}

bool Stream::say_goodbye() {
  if (!tls_ || !says_goodbye_) return true;
  const int result = SSL_shutdown(tls_.get());
  says_goodbye_ = result < 0 && explain_tls_result(result) == Io::blocked;
  return !says_goodbye_;
}

void Stream::close_tls() noexcept {
  if (!says_goodbye_ || SSL_is_init_finished(tls_.get()) != 1) return;
  says_goodbye_ = false;
  SSL_shutdown(tls_.get());
  ERR_clear_error();
}

}  // namespace throttlegate::net
