#include "run/lease.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>

#include "base/error.hpp"
#include "run/process_mark.hpp"

namespace covey::test {
namespace {

namespace fs = std::filesystem;

struct Leases : testing::Test {
  Leases() { fs::create_directory(folder); }
  ~Leases() override { fs::remove_all(folder); }

  void leave_lease(const std::string& mark) const {
    std::ofstream(folder + "/.lease-7") << "process 1 on elsewhere\n" << mark << "\n3\n";
  }

  const std::string folder = fmt::format("{}/covey-lease-{}", testing::TempDir(), getpid());
  std::atomic<int> waits = 0;
  const Warn warn = [this](const std::string&) { ++waits; };
};

TEST_F(Leases, AFreeOneIsTakenAtOnceAndLeavesNothing) {
  for (int turn = 0; turn < 2; ++turn) Lease(folder, warn).check();
  EXPECT_EQ(waits, 0);
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Leases, OneFromAnotherHostIsTakenWhenItExpires) {
  leave_lease("elsewhere/boot/1 1 1");
  const Stopwatch waited;
  Lease(folder, warn, 0.2).check();
  EXPECT_GE(waited.seconds(), 0.2);
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Leases, AReusedProcessIdDoesNotKeepOneAlive) {
  leave_lease(own_process_mark() + "0");
  Lease(folder, warn).check();
  EXPECT_EQ(waits, 0);
}

TEST_F(Leases, OfManyContendersOneWins) {
  constexpr int kContenders = 6;
  std::latch all_tried(kContenders);
  std::atomic<int> winners = 0;
  const auto contend = [&] {
    try {
      const Lease lease(folder, warn);
      ++winners;
      all_tried.arrive_and_wait();
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("is in use by process"));
      all_tried.count_down();
    }
  };
  std::vector<std::jthread> contenders(kContenders);
  for (std::jthread& contender : contenders) contender = std::jthread(contend);
  contenders.clear();
  EXPECT_EQ(winners, 1);
}

TEST_F(Leases, AnOwnerLearnsOfItsSuccessorAndLeavesThatAlone) {
  {
    const Lease lease(folder, warn, 0.1);
    leave_lease("elsewhere/boot/1 1 1");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_THROW(lease.check(), Error);
  }
  EXPECT_TRUE(fs::exists(folder + "/.lease-7"));
}

}  // namespace
}  // namespace covey::test
