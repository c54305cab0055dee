#include "formats/safetensors.hpp"

#include <gtest/gtest.h>

#include <cstdint>

#include "base/error.hpp"

namespace covey::test {
namespace {

std::string file_of(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         std::string(data_bytes, '\0');
}

std::string tensor(const std::string& shape, const std::string& offsets,
                   const std::string& name = "w", const std::string& type = "F32") {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, type, shape,
                     offsets);
}

Safetensors decode(const std::string& bytes) {
  return decode_safetensors(std::as_bytes(std::span(bytes)), "w.safetensors");
}

std::string refusal(const std::string& bytes) {
  try {
    decode(bytes);
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::usage);
    return error.what();
  }
  return "accepted";
}

const NamedArrays kArrays{
    {"a \"b\"", {{2, 1, 2}, {1, -2, 3e-40F, 4}}}, {"none", {{0, 3}, {}}}, {"one", {{}, {5}}}};

TEST(Safetensors, KeepsArraysAndMetadata) {
  const Metadata metadata{{"names", "[\"x\"]\n"}};
  const Safetensors file = decode(encode_safetensors(kArrays, metadata));
  EXPECT_EQ(file.metadata, metadata);
  ASSERT_EQ(file.arrays.size(), kArrays.size());
  for (const auto& [name, array] : kArrays) {
    EXPECT_EQ(file.arrays.at(name).dims, array.dims);
    EXPECT_EQ(file.arrays.at(name).values, array.values);
  }
}

TEST(Safetensors, RefusesAFileThatIsCutAnywhere) {
  const std::string bytes = encode_safetensors(kArrays, {});
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    const std::string message = refusal(bytes.substr(0, size));
    EXPECT_NE(message.find(size > 8 ? "cut short" : "not a safetensors"), std::string::npos)
        << size;
  }
}

TEST(Safetensors, NamesWhatIsWrongWithAHeader) {
  const std::string sound = tensor("[2]", "[0,8]");
  const std::pair<std::string, std::string> mistakes[] = {
      {sound, "accepted"},
      {sound + R"(,"__metadata__":null)", "accepted"},
      {sound + ",", "not JSON"},
      {sound + "," + sound, "twice"},
      {sound + "," + tensor("[2]", "[0,8]", "v"), "overlap"},
      {sound + R"(,"v":1)", "other things"},
      {sound + R"(,"__metadata__":{"n":1})", "right form"},
      {R"("w":{"dtype":"F32"})", "right form"},
      {tensor("[1]", "[4,8]"), "gap"},
      {tensor("[1]", "[0,4]"), "describes 4 bytes"},
      {tensor("[3]", "[0,8]"), "12 bytes"},
      {tensor("[2]", "[8,0]"), "do not span"},
      {tensor("[2]", "[8]"), "do not span"},
      {tensor("[-2]", "[0,8]"), "whole numbers"},
      {tensor("[2.5]", "[0,8]"), "whole numbers"},
      {tensor("[4611686018427387906]", "[0,8]"), "limit of 2147483648"},
      {tensor("[1,1,1,1,1,1,1,1,2]", "[0,8]"), "limit of 8"},
      {tensor("[1000000000]", "[0,4000000000]"), "cut short"},
      {tensor("[8]", "[0,8]", "w", "F8_E4M3"), "F8_E4M3"},
      {tensor(std::string(100'000, '['), "[0,8]"), "nested"},
  };
  for (const auto& [members, cause] : mistakes) {
    const std::string message = refusal(file_of('{' + members + '}', 8));
    EXPECT_NE(message.find(cause), std::string::npos) << message << ", not " << cause;
  }
  EXPECT_NE(refusal(std::string(8, '\xff') + "{}").find("over the limit"), std::string::npos);
}

}  // namespace
}  // namespace covey::test
