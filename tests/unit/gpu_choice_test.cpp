#include "runtime/gpu_choice.hpp"

#include <gtest/gtest.h>

namespace covey {
namespace {

using Ordinals = std::vector<int>;
const GpuList kFour{"a", "b", "c", "d"};

// --gpus-per-node=4 or --gres=gpu:4, and --gpu-bind=none
TEST(GpuChoice, RanksThatSeeAllTakeThemInOrder) {
  EXPECT_EQ(assign_gpus({kFour, kFour, kFour, kFour}), (Ordinals{0, 1, 2, 3}));
  EXPECT_EQ(assign_gpus({kFour, kFour}), (Ordinals{0, 1}));
  EXPECT_EQ(assign_gpus({kFour}), (Ordinals{0}));
}

// --gpus-per-task=1 and --gpu-bind=single:1 or map_gpu
TEST(GpuChoice, RanksThatSeeOneTakeIt) {
  EXPECT_EQ(assign_gpus({{"c"}, {"a"}, {"d"}, {"b"}}), (Ordinals{0, 0, 0, 0}));
}

// --gpu-bind=closest, with the ranks dealt to the sockets in blocks and in turn
TEST(GpuChoice, RanksShareOutTheGpusOfTheirSocket) {
  const GpuList first{"a", "b"}, second{"c", "d"};
  EXPECT_EQ(assign_gpus({first, first, second, second}), (Ordinals{0, 1, 0, 1}));
  EXPECT_EQ(assign_gpus({first, second, first, second}), (Ordinals{0, 0, 1, 1}));
}

// A wrapper that rotates CUDA_VISIBLE_DEVICES by the local rank
TEST(GpuChoice, GoesByIdentityAndNotByOrdinal) {
  EXPECT_EQ(assign_gpus({{"a", "b"}, {"b", "a"}}), (Ordinals{0, 0}));
}

// --gpu-bind=mask_gpu with masks that overlap
TEST(GpuChoice, LeavesARankTheOnlyGpuThatItSees) {
  EXPECT_EQ(assign_gpus({{"a", "b"}, {"a"}}), (Ordinals{1, 0}));
  EXPECT_EQ(assign_gpus({{"b", "c"}, {"a", "b"}, {"a", "b"}}), (Ordinals{1, 1, 0}));
}

// --ntasks-per-gpu=2, and more tasks than --gpus-per-node
TEST(GpuChoice, SpreadsMoreRanksThanGpusEvenly) {
  EXPECT_EQ(assign_gpus({{"a"}, {"a"}, {"b"}, {"b"}}), (Ordinals{0, 0, 0, 0}));
  const GpuList two{"a", "b"};
  EXPECT_EQ(assign_gpus({two, two, two, two, two}), (Ordinals{0, 1, 0, 1, 0}));
}

}  // namespace
}  // namespace covey
