#include "throttlegate/policy/style.hpp"

#include "response_text.hpp"

namespace throttlegate::policy {

std::shared_ptr<const Response> built_in_response(std::string_view name) {
  auto response = std::make_shared<Response>();
  if (name == "laravel") {
    response->body = laravel_body;
  } else if (name == "public-share") {
    response->body = share_body;
    response->fields = {{"X-Robots-Tag", "noindex, nofollow"}, {"Cache-Control", "private, no-store"}};
  } else {
    return nullptr;
  }
  return response;
}

}  // namespace throttlegate::policy
