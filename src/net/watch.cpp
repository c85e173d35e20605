#include "throttlegate/net/watch.hpp"

#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>

#include "loop_impl.hpp"

namespace throttlegate::net {

/// Outlives its watch for as long as Asio holds a handler for it.
struct Watch::Registration : Recycled {
  Registration(Watch& watch, asio::io_context& context) : owner(&watch), descriptor(context, watch.descriptor_) {}

  friend void intrusive_ptr_add_ref(Registration* self) noexcept { ++self->references; }
  friend void intrusive_ptr_release(Registration* self) noexcept {
    if (--self->references == 0) delete self;
  }

  Watch* owner;
  unsigned references = 1;
  asio::posix::basic_stream_descriptor<Executor> descriptor;
};

struct Watch::Handler {
  using allocator_type = RecyclingAllocator<void>;
  [[nodiscard]] static allocator_type get_allocator() noexcept { return {}; }

  // An error needs no handling here: the next read or write reports it.
  void operator()(boost::system::error_code /*error*/) const {
    Watch* watch = registration->owner;
    if (watch == nullptr) return;
    watch->states_[index(direction)] = State::ready;
    watch->waker_->wake();
  }

  boost::intrusive_ptr<Registration> registration;
  Direction direction;
};

void Watch::arm(Direction direction) {
  using Wait = asio::posix::descriptor_base;
  if (registration_ == nullptr) registration_ = new Registration(*this, loop_.impl().context);
  registration_->descriptor.async_wait(direction == Direction::read ? Wait::wait_read : Wait::wait_write,
                                       Handler{registration_, direction});
  states_[index(direction)] = State::armed;
}

void Watch::forget() noexcept {
  if (registration_ == nullptr) return;
  registration_->owner = nullptr;
  registration_->descriptor.release();
  intrusive_ptr_release(std::exchange(registration_, nullptr));
  states_ = {};
}

}  // namespace throttlegate::net
