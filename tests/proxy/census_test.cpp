#include "throttlegate/proxy/census.hpp"

#include <gtest/gtest.h>

namespace throttlegate::proxy {
namespace {

const base::Address one_client = base::Address::from_v4({192, 0, 2, 1});
const base::Address another_client = base::Address::from_v4({192, 0, 2, 2});

TEST(Census, AdmitsUpToTheTotalAndTakesPlacesBack) {
  Census census;
  Census::Seat first(census);
  Census::Seat second(census);
  EXPECT_TRUE(first.join_total(2));
  EXPECT_TRUE(second.join_total(2));
  EXPECT_FALSE(Census::Seat(census).join_total(2));
  second.leave();
  EXPECT_TRUE(Census::Seat(census).join_total(2));
}

TEST(Census, AFullAddressSparesTheOthers) {
  Census census;
  Census::Seat seat(census);
  EXPECT_TRUE(seat.join_address(one_client, 1));
  EXPECT_FALSE(Census::Seat(census).join_address(one_client, 1));
  EXPECT_TRUE(Census::Seat(census).join_address(another_client, 1));
  seat.leave();
  EXPECT_TRUE(Census::Seat(census).join_address(one_client, 1));
}

TEST(Census, ASeatThatLeavesAndIsDestroyedGivesBackOnePlace) {
  Census census;
  Census::Seat staying(census);
  ASSERT_TRUE(staying.join_total(2));
  {
    Census::Seat leaving(census);
    ASSERT_TRUE(leaving.join_total(2));
    leaving.leave();
  }
  EXPECT_FALSE(Census::Seat(census).join_total(1));
}

}  // namespace
}  // namespace throttlegate::proxy
