#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "body_relay.hpp"
#include "context.hpp"
#include "throttlegate/http/head_parser.hpp"

namespace throttlegate::proxy {

/// What becomes of the client's connection after a request.
enum class Ending : std::uint8_t {
  keep,
  close,   ///< The client has nothing more to send.
  linger,  ///< It may still be sending, and a close now would reset the connection under the answer.
  reset,   ///< The answer was cut, and only a reset can say so.
};

/// The client's side of an exchange.
struct Downstream {
  net::Waker& waker;
  net::Stream& stream;
  base::Peer peer;
};

/// One request, from its parsed head to the last byte of its answer. It keeps the config that it started with.
class Exchange {
 public:
  Exchange(Context& context, const Downstream& client, Workspace& workspace);

  /// Admits or refuses the request in the workspace, and answers it.
  net::Task<Ending> run();

  /// Answers with an error of the gateway's own.
  net::Task<Ending> send_error(unsigned status);

  /// Logs the finished exchange.
  void report();

 private:
  /// Why no answer of the app's can be passed on.
  enum class Mishap : std::uint8_t {
    none,
    client_left,
    client_stalled,
    body_malformed,
    body_too_large,
    no_connection,
    overloaded,
    app_closed_unanswered,
    app_broke,
    app_timed_out,
  };

  // exchange.cpp: admission, and the gateway's own answers.
  net::Task<Ending> refuse_for_outage();
  net::Task<Ending> fail(Mishap mishap);
  net::Task<Ending> send_reply(bool may_keep, base::Time now);
  void note_status(unsigned status) noexcept;
  [[nodiscard]] bool can_keep_connection() const noexcept;
  [[nodiscard]] http::Persistence persistence(bool keep) const noexcept;
  [[nodiscard]] bool client_has_finished() const noexcept;
  [[nodiscard]] Ending ending(bool keep) const noexcept;
  net::Task<Ending> skip_rest_of_body();

  // key_body.cpp
  net::Task<Mishap> read_body_for_key(std::optional<std::string_view>& body);

  // forward.cpp: from the request to the head of the app's answer.
  net::Task<Ending> forward();
  net::Task<Mishap> await_answer();
  [[nodiscard]] Mishap take_answer_head(http::HeadScanner& scanner, bool& complete);
  [[nodiscard]] Mishap upload_mishap() const noexcept;
  [[nodiscard]] bool watch_client();
  [[nodiscard]] net::Waker::Sleep pause(bool moved, net::Instant deadline);

  /// An exchange that never has to wait still lets the others have a turn.
  [[nodiscard]] bool must_pause(bool moved) noexcept { return !moved || ++busy_turns_ % 8 == 0; }

  // relay.cpp: the app's answer.
  net::Task<Ending> relay_answer(upstream::Pool& pool);
  [[nodiscard]] bool write_answer_head();
  [[nodiscard]] Ending cut_answer(telemetry::UpstreamError error);
  [[nodiscard]] base::Duration answer_patience(bool is_event_stream) const noexcept;
  net::Task<Ending> end_unframed_answer();
  net::Task<Ending> tunnel();

  Context& context_;
  const Downstream& client_;
  Workspace& space_;
  const std::shared_ptr<const Generation> generation_;
  const config::Config& config_;
  const http::RequestHead& request_;

  BodyRelay upload_;
  BodyRelay download_;
  upstream::Link app_;
  store::Store* charged_store_ = nullptr;  ///< Units go back to the store that they came from.

  net::Instant watch_client_from_{};
  net::Instant started_;  ///< Only for the access log.
  unsigned status_ = 499;
  unsigned busy_turns_ = 0;
  unsigned interim_answers_ = 0;
  bool awaits_continue_ = false;
  bool client_closed_ = false;
  bool client_reset_ = false;
  bool ends_by_close_ = false;
};

}  // namespace throttlegate::proxy
