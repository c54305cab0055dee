// Each test makes a mistake that a real GPU would often forgive, and expects it to show.
#include <gtest/gtest.h>

#include "kernels/gpu.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

class SimulatedGpu : public testing::Test {
 protected:
  void SetUp() override { upload<float>(*backend, std::vector{7.0F}, remote); }

  std::unique_ptr<GpuBackend> backend = load_cuda_plugin().open({});
  Buffer memory = backend->allocate(1, Type::f32);
  Buffer staging = backend->allocate_staging(1, Type::f32);
  Tensor remote = memory.tensor();
  Tensor staged = staging.tensor();
};

TEST_F(SimulatedGpu, FaultsWhenTheHostTouchesItsMemory) {
  EXPECT_EXIT(std::exit(static_cast<int>(element(remote, 0))), testing::KilledBySignal(SIGSEGV),
              "");
}

TEST_F(SimulatedGpu, HasNoResultBeforeTheWaitForIt) {
  const Fence too_early = backend->fence();
  backend->copy(remote, staged);
  backend->wait(too_early);
  EXPECT_EQ(element(staged, 0), 0);
  backend->finish();
  EXPECT_EQ(element(staged, 0), 7);
}

TEST_F(SimulatedGpu, SeesStagingMemoryThatWasRefilledTooSoon) {
  *staged.data<float>() = 1;
  backend->copy(staged, remote);
  *staged.data<float>() = 2;
  EXPECT_EQ(download<float>(*backend, remote)[0], 2);
}

TEST_F(SimulatedGpu, ForbidsAWaitInARecording) {
  const Kernel recorded = backend->record([&] { backend->finish(); });
  recorded();
  EXPECT_DEATH(recorded(), "a query during a capture");
}

TEST_F(SimulatedGpu, ForbidsARecordingThatLeavesASumUnfinished) {
  const auto sums = backend->connect(backend->invite(), 0, 1, [](const Kernel& call) { call(); });
  const Kernel recorded = backend->record(sums->start(Collective::sum, {remote}));
  recorded();
  EXPECT_DEATH(recorded(), "a stream unjoined");
}

}  // namespace
}  // namespace covey
