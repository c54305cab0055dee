// NumPy's .npy is a signature, a version, a header in Python's syntax such as
//   {'descr': '<f4', 'fortran_order': False, 'shape': (60000, 28, 28), }
// and the values. An .npz is a ZIP archive of such files.
#include <zip.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/arrays/formats.hpp"
#include "data/listing.hpp"

namespace covey {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr std::size_t kMostHeaderBytes = 1 << 16;
constexpr std::size_t kMostTextLength = 1 << 12;
constexpr std::size_t kMostMembers = 1 << 12;

class Header {
 public:
  Header(ByteStream& stream, std::string origin) : origin_(std::move(origin)) {
    if (!is_npy(stream.read_text(kSignature.size()))) refuse("{} is not a NumPy array", origin_);
    const char major_version = stream.read_text(2).front();
    const std::size_t length = stream.read_little_endian(major_version == 1 ? 2 : 4);
    if (length > kMostHeaderBytes) reject();
    text_ = stream.read_text(length);
    std::erase(text_, ' ');
    std::ranges::replace(text_, '"', '\'');
  }

  /// Such as "<f4".
  std::string type() const {
    if (text_.find("'descr':[") != std::string::npos) {
      refuse("{} is an array of records; save each field as an array of its own", origin_);
    }
    return between("'descr':'", '\'');
  }

  bool is_fortran() const { return text_.find("'fortran_order':True") != std::string::npos; }

  std::vector<std::size_t> dims() const {
    std::vector<std::size_t> sizes;
    for (std::string& size : split_list(between("'shape':(", ')'))) {
      if (size.ends_with('L')) size.pop_back();  // from Python 2
      sizes.push_back(number(size));
    }
    return sizes;
  }

  std::size_t number(const std::string& digits) const {
    const auto value = parse_number<std::size_t>(digits);
    if (!value) reject();
    return *value;
  }

 private:
  std::string between(std::string_view opening, char closing) const {
    const std::size_t start = text_.find(opening);
    if (start == std::string::npos) reject();
    const std::size_t begin = start + opening.size();
    const std::size_t end = text_.find(closing, begin);
    if (end == std::string::npos) reject();
    return text_.substr(begin, end - begin);
  }

  [[noreturn]] void reject() const { refuse("{} has a damaged header", origin_); }

  std::string origin_;
  std::string text_;
};

Element element_of(const Header& header, const std::string& origin) {
  using enum Element::Kind;
  const std::string type = header.type();
  const char code = type.size() > 1 ? type[1] : '?';
  if (code == 'O') {
    refuse(
        "{} is a pickled array of Python objects; save it with a type of numbers or of strings, "
        "and with all images of one size",
        origin);
  }
  const bool swapped = type.starts_with(std::endian::native == std::endian::little ? '>' : '<');
  if (code == 'S' || code == 'U') {
    const std::size_t length = header.number(type.substr(2));
    const std::size_t letter = code == 'U' ? 4 : 1;
    if (length > 0 && length <= kMostTextLength) return {text, length * letter, swapped};
  } else if (code == 'b' || code == 'u' || code == 'i' || code == 'f') {
    const std::size_t size = header.number(type.substr(2));
    const auto kind = code == 'b' ? boolean : code == 'u' ? natural : code == 'i' ? integer : real;
    if (size == 1 && kind != real) return {kind, size};
    if (size == 2 || size == 4 || size == 8) return {kind, size, swapped};
  }
  refuse("{} has the type '{}', which is no integer, float or short string", origin, type);
}

std::string from_utf32(std::string bytes, bool swapped, const std::string& origin) {
  for (auto letter = bytes.begin(); swapped && letter != bytes.end(); letter += 4) {
    std::reverse(letter, letter + 4);
  }
  std::u32string letters(bytes.size() / 4, 0);
  std::memcpy(letters.data(), bytes.data(), bytes.size());
  try {
    return std::filesystem::path(letters).string();
  } catch (const std::filesystem::filesystem_error&) {
    refuse("{} holds text that is not Unicode", origin);
  }
}

/// NumPy pads all strings to one length with zeros.
std::vector<std::string> read_texts(const StoredArray& array, bool is_utf32) {
  const Element& element = array.element;
  std::vector<std::string> texts;
  array.read([&](std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += element.size) {
      std::string text(reinterpret_cast<const char*>(&bytes[at]), element.size);
      if (is_utf32) text = from_utf32(std::move(text), element.swapped, array.origin);
      texts.push_back(unpadded(text));
    }
  });
  return texts;
}

using Archive = std::shared_ptr<zip_t>;

Contents::Reader member_reader(const Archive& archive, zip_uint64_t index,
                               const std::string& origin, std::size_t start) {
  zip_file_t* opened = zip_fopen_index(archive.get(), index, 0);
  if (opened == nullptr) refuse("cannot unpack {}: {}", origin, zip_strerror(archive.get()));
  const std::shared_ptr<zip_file_t> member(opened, [archive](zip_file_t* m) { zip_fclose(m); });
  if (start > 0 && zip_fseek(opened, static_cast<zip_int64_t>(start), SEEK_SET) != 0) {
    refuse("{} is damaged: {}", origin, zip_file_strerror(opened));
  }
  return [member, origin](std::span<std::byte> bytes) {
    const zip_int64_t count = zip_fread(member.get(), bytes.data(), bytes.size());
    if (count < 0) refuse("{} is damaged: {}", origin, zip_file_strerror(member.get()));
    return static_cast<std::size_t>(count);
  };
}

Contents member_contents(const Archive& archive, const zip_stat_t& member,
                         const std::string& path) {
  const std::string origin = fmt::format("{} ({})", path, member.name);
  const double most = static_cast<double>(file_size(path)) *
                      (member.comp_method == ZIP_CM_STORE ? 1 : kBestCompression);
  const auto open_at = [=, index = member.index](std::size_t start) {
    return member_reader(archive, index, origin, start);
  };
  Contents contents{path, origin, std::min(most, static_cast<double>(member.size)), false,
                    [=] { return open_at(0); }};
  if (member.comp_method == ZIP_CM_STORE) contents.open_at = open_at;
  return contents;
}

Archive open_archive(const std::string& path) {
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (archive == nullptr) refuse("{} is a ZIP archive that is cut short or damaged", path);
  return {archive, zip_discard};
}

}  // namespace

bool is_npy(std::string_view first_bytes) { return first_bytes.starts_with(kSignature); }

StoredArray open_npy(const Contents& contents) {
  ByteStream stream(contents);
  const Header header(stream, contents.origin);
  StoredArray array =
      stream.rest_as_array(header.dims(), element_of(header, contents.origin), header.is_fortran());
  if (array.element.kind == Element::Kind::text) {
    array.read_texts = [array, is_utf32 = header.type()[1] == 'U'] {
      return read_texts(array, is_utf32);
    };
  }
  return array;
}

std::vector<StoredArray> open_npz(const std::string& path) {
  const Archive archive = open_archive(path);
  std::vector<StoredArray> arrays;
  zip_stat_t member{};
  for (zip_uint64_t i = 0; zip_stat_index(archive.get(), i, 0, &member) == 0; ++i) {
    const std::string name = member.name;
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    if (arrays.size() == kMostMembers) refuse("{} has more than {} arrays", path, kMostMembers);
    arrays.push_back(named_array(name.substr(0, name.size() - 4),
                                 [&] { return open_npy(member_contents(archive, member, path)); }));
  }
  if (arrays.empty()) {
    refuse("{} is a ZIP archive without NumPy arrays; if it holds images, unpack it", path);
  }
  return arrays;
}

}  // namespace covey
