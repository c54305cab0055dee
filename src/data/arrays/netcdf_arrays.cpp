#include <netcdf.h>
#include <netcdf_mem.h>
#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include <cerrno>
#include <utility>
#include "base/error.hpp"
#include "base/mapping.hpp"
#include "data/arrays/coding.hpp"
#include "data/arrays/formats.hpp"

namespace covey {
namespace {

using Counts = std::vector<std::size_t>;
using Name = std::array<char, NC_MAX_NAME + 1>;

/// The library reads it from a mapping, because from a file it takes what is cut off for zeros.
class File {
 public:
  explicit File(const std::string& path)
      : path_(path), bytes_(Mapping::of_file(path, 0, std::filesystem::file_size(path))) {
    check(nc_open_mem("classic", NC_NOWRITE, bytes_.bytes().size(), bytes_.bytes().data(), &id_));
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { nc_close(id_); }

  const std::string& path() const { return path_; }
  std::size_t size() const { return bytes_.bytes().size(); }

  /// Calls one of the library's functions on it.
  void ask(auto function, auto... arguments) const { check(function(id_, arguments...)); }

  Attribute attribute(int variable, const char* name) const {
    nc_type type = NC_NAT;
    std::size_t count = 0;
    if (nc_inq_att(id_, variable, name, &type, &count) == NC_ENOTATT) return {};
    if (count > Attribute::kMostNumbers) return {.text = ""};
    if (type == NC_CHAR) {
      std::array<char, Attribute::kMostNumbers + 1> text{};
      ask(nc_get_att_text, variable, name, text.data());
      return {.text = text.data()};
    }
    Attribute attribute{std::vector<double>(count), element_of(type).size > sizeof(float)};
    if (count > 0) ask(nc_get_att_double, variable, name, attribute.numbers.data());
    return attribute;
  }

  Element element_of(nc_type type) const {
    using enum Element::Kind;
    Element element{type == NC_CHAR                         ? other
                    : type == NC_FLOAT || type == NC_DOUBLE ? real
                    : type < NC_UBYTE || type == NC_INT64   ? integer
                                                            : natural};
    ask(nc_inq_type, type, nullptr, &element.size);
    return element;
  }

 private:
  void check(int status) const {
    if (status == EPERM) refuse("{} is cut short", path_);
    if (status != NC_NOERR) refuse("{} is damaged: {}", path_, nc_strerror(status));
  }

  std::string path_;
  Mapping bytes_;
  int id_ = 0;
};

void set_readers(const std::shared_ptr<const File>& file, int variable, StoredArray& array) {
  array.check = [=, outline = array] {
    if (outline.size() == 0) refuse("{} is empty", outline.origin);
    if (outline.size() * static_cast<double>(outline.element.size) >
        static_cast<double>(file->size()))
      refuse("{} is cut short", file->path());
    Counts last = outline.dims;
    for (std::size_t& side : last) --side;
    double value = 0;
    file->ask(nc_get_var1, variable, last.data(), &value);
  };
  array.read_by([=, outline = array](Range rows, const Sink& sink) {
    const std::size_t each =
        static_cast<std::size_t>(outline.size()) / outline.dims[0] * outline.element.size;
    Counts start(outline.dims.size()), count = outline.dims;
    std::vector<std::byte> piece;
    for (start[0] = rows.begin; std::cmp_less(start[0], rows.end); start[0] += count[0]) {
      count[0] = std::clamp<std::size_t>(kPieceBytes / each, 1, rows.end - start[0]);
      piece.resize(count[0] * each);
      file->ask(nc_get_vara, variable, start.data(), count.data(), piece.data());
      sink(piece);
    }
  });
  array.read_box = [=](Index row, const Box& box, std::span<std::byte> bytes) {
    Counts start{static_cast<std::size_t>(row)}, count{1};
    start.insert(start.end(), box.start.begin(), box.start.end());
    count.insert(count.end(), box.sides.begin(), box.sides.end());
    file->ask(nc_get_vara, variable, start.data(), count.data(), bytes.data());
  };
}

StoredArray array_of(const std::shared_ptr<const File>& file, int variable,
                     const std::string& name) {
  nc_type type = NC_NAT;
  int rank = 0;
  file->ask(nc_inq_var, variable, nullptr, &type, &rank, nullptr, nullptr);
  std::vector<int> axes(rank);
  file->ask(nc_inq_vardimid, variable, axes.data());

  StoredArray array{.file = file->path(),
                    .origin = fmt::format("{} ({})", file->path(), name),
                    .element = file->element_of(type)};
  for (const int axis : axes) {
    Name axis_name{};
    file->ask(nc_inq_dim, axis, axis_name.data(), &array.dims.emplace_back());
    array.is_coordinate = rank == 1 && name == axis_name.data();
  }
  if (!array.element.is_number()) return array;
  if (axes.empty()) refuse("{} is a single number", array.origin);
  set_readers(file, variable, array);
  return with_true_values(std::move(array),
                          [&](const char* key) { return file->attribute(variable, key); });
}

}  // namespace

bool is_classic_netcdf(std::string_view first_bytes) {
  return first_bytes.starts_with("CDF\1") || first_bytes.starts_with("CDF\2") ||
         first_bytes.starts_with("CDF\5");
}

std::vector<StoredArray> open_classic_netcdf(const std::string& path) {
  const auto file = std::make_shared<const File>(path);
  int count = 0;
  file->ask(nc_inq_nvars, &count);
  std::vector<StoredArray> arrays;
  for (int variable = 0; variable < count; ++variable) {
    Name name{};
    file->ask(nc_inq_varname, variable, name.data());
    arrays.push_back(
        named_array(name.data(), [&] { return array_of(file, variable, name.data()); }));
  }
  return arrays;
}

}  // namespace covey
