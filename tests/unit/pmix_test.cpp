#include <gtest/gtest.h>

#include "base/error.hpp"
#include "cluster/launch/pmi_server.hpp"
#include "cluster/launch/pmix_abi.hpp"

#if __has_include(<pmix.h>)
#include <pmix.h>
#endif

namespace covey::test {
namespace {

/// Rank 0 of two, where rank 1 has put one key.
struct TwoRanks : ProcessManager {
  int size() const override { return 2; }
  std::optional<std::string> ranks_by_node() const override { return "(vector,(0,2,1))"; }
  std::vector<std::string> gather_all(const std::string& text) override {
    shared.push_back(text);
    return {text, "theirs=YQ== "};
  }
  void finalize() override { finalized = true; }
  void abort(int status) override { abort_status = status; }

  std::vector<std::string> shared;
  bool finalized = false;
  int abort_status = 0;
};

struct Pmi : testing::Test {
  bool finds(const std::string& key, const std::string& value) {
    return server.answer("cmd=get kvsname=covey key=" + key) ==
           "cmd=get_result rc=0 msg=success value=" + value + "\n";
  }

  TwoRanks manager;
  PmiServer server{manager};
};

TEST_F(Pmi, EachJobHasANameOfItsOwn) {
  TwoRanks others;
  const std::string name = server.answer("cmd=get_my_kvsname");
  EXPECT_EQ(server.answer("cmd=get_my_kvsname"), name);
  EXPECT_NE(PmiServer(others).answer("cmd=get_my_kvsname"), name);
}

TEST_F(Pmi, KeysCrossOnceAtTheNextBarrier) {
  server.answer("cmd=put kvsname=covey key=mine value=12");
  EXPECT_TRUE(finds("mine", "12"));
  EXPECT_NE(server.answer("cmd=get kvsname=covey key=theirs").find("rc=-1"), std::string::npos);
  EXPECT_EQ(server.answer("cmd=barrier_in"), "cmd=barrier_out\n");
  EXPECT_TRUE(finds("theirs", "YQ=="));
  server.answer("cmd=barrier_in");
  EXPECT_EQ(manager.shared, (std::vector<std::string>{"mine=12 ", ""}));
}

TEST_F(Pmi, TellsWhichRanksShareANode) {
  EXPECT_TRUE(finds("PMI_process_mapping", "(vector,(0,2,1))"));
}

TEST_F(Pmi, EndingsReachTheLauncher) {
  EXPECT_EQ(server.answer("cmd=abort exitcode=2 message=gone"), "");
  EXPECT_EQ(manager.abort_status, 2);
  EXPECT_EQ(server.answer("cmd=finalize"), "cmd=finalize_ack\n");
  EXPECT_TRUE(manager.finalized);
}

TEST_F(Pmi, AnUnknownRequestFailsInsteadOfHanging) {
  EXPECT_THROW(server.answer("mcmd=spawn"), Error);
}

#if __has_include(<pmix.h>)

/// Our type for one of PMIx's.
template <class T>
struct Ours : std::type_identity<T> {};
template <>
struct Ours<pmix_proc_t> : std::type_identity<pmix::Process> {};
template <>
struct Ours<pmix_value_t> : std::type_identity<pmix::Value> {};
template <>
struct Ours<pmix_info_t> : std::type_identity<pmix::Info> {};
template <class T>
struct Ours<const T> : std::type_identity<const typename Ours<T>::type> {};
template <class T>
struct Ours<T*> : std::type_identity<typename Ours<T>::type*> {};
template <class Result, class... Args>
struct Ours<Result(Args...)> : std::type_identity<Result(typename Ours<Args>::type...)> {};

template <class Theirs, class Declared>
constexpr bool kMatches = std::is_same_v<typename Ours<Theirs>::type, Declared>;

TEST(PmixAbi, FunctionsMatchTheHeader) {
  EXPECT_TRUE((kMatches<decltype(PMIx_Init), pmix::Init>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Finalize), pmix::Finalize>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Abort), pmix::Abort>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Put), pmix::Put>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Commit), pmix::Commit>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Fence), pmix::Fence>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Get), pmix::Get>));
  EXPECT_TRUE((kMatches<decltype(PMIx_Error_string), pmix::ErrorString>));
}

TEST(PmixAbi, LayoutsMatchTheHeader) {
  EXPECT_EQ(sizeof(pmix::Process), sizeof(pmix_proc_t));
  EXPECT_EQ(offsetof(pmix::Process, rank), offsetof(pmix_proc_t, rank));
  EXPECT_EQ(sizeof(pmix::Bytes), sizeof(pmix_byte_object_t));
  EXPECT_EQ(offsetof(pmix::Bytes, size), offsetof(pmix_byte_object_t, size));
  EXPECT_EQ(sizeof(pmix::Value), sizeof(pmix_value_t));
  EXPECT_EQ(sizeof(pmix::Value::type), sizeof(pmix_data_type_t));
  EXPECT_EQ(offsetof(pmix::Value, data), offsetof(pmix_value_t, data));
  EXPECT_EQ(sizeof(pmix::Info), sizeof(pmix_info_t));
  EXPECT_EQ(offsetof(pmix::Info, flags), offsetof(pmix_info_t, flags));
  EXPECT_EQ(offsetof(pmix::Info, value), offsetof(pmix_info_t, value));
}

TEST(PmixAbi, ConstantsMatchTheHeader) {
  EXPECT_EQ(pmix::kSuccess, PMIX_SUCCESS);
  EXPECT_EQ(pmix::kWholeJob, PMIX_RANK_WILDCARD);
  EXPECT_EQ(pmix::kGlobalScope, PMIX_GLOBAL);
  EXPECT_EQ(pmix::kBool, PMIX_BOOL);
  EXPECT_EQ(pmix::kString, PMIX_STRING);
  EXPECT_EQ(pmix::kUint32, PMIX_UINT32);
  EXPECT_EQ(pmix::kBytes, PMIX_BYTE_OBJECT);
  EXPECT_STREQ(pmix::kJobSize, PMIX_JOB_SIZE);
  EXPECT_STREQ(pmix::kRanksByNode, PMIX_ANL_MAP);
  EXPECT_STREQ(pmix::kCollectData, PMIX_COLLECT_DATA);
}

#else

TEST(PmixAbi, MatchesTheHeader) {
  ASSERT_EQ(std::getenv("COVEY_REQUIRE_SLURM"), nullptr) << "pmix.h is not installed";
  GTEST_SKIP() << "pmix.h is not installed";
}

#endif

}  // namespace
}  // namespace covey::test
