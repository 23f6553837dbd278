#include <gtest/gtest.h>

template <class T> T tenths(int count) {
  T total = 0;
  while (count--) total += T(0.1);
  return total;
}

TEST(Sum, F64) { EXPECT_NEAR(tenths<double>(10000), 1000, 1e-3); }

// It fails: the rounding errors add up.
TEST(Sum, F32) { EXPECT_NEAR(tenths<float>(10000), 1000, 1e-3); }
