// MATLAB's formats 5 to 7, through libmatio. A variable is read whole; the format holds none of
// more than 2 GiB.
#include <matio.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "data/arrays/formats.hpp"
#include "data/listing.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;
using Variable = std::shared_ptr<matvar_t>;

/// libmatio logs damage, and then goes on with what it has.
thread_local std::string complaint;

void take_complaint(int level, const char* message) {
  if (level <= MATIO_LOG_LEVEL_WARNING && complaint.empty()) complaint = message;
}

class MatFile {
 public:
  explicit MatFile(std::string path) : path_(std::move(path)) {
    Mat_LogInitFunc("covey", take_complaint);
    complaint.clear();
    file_.reset(Mat_Open(path_.c_str(), MAT_ACC_RDONLY));
    if (!file_ || Mat_GetVersion(file_.get()) != MAT_FT_MAT5) reject();
  }

  /// Without its values. Null after the last.
  Variable next() { return checked(Mat_VarReadNextInfo(file_.get())); }

  Variable read(const std::string& name) {
    Variable variable = checked(Mat_VarRead(file_.get(), name.c_str()));
    if (!variable) reject();
    return variable;
  }

 private:
  Variable checked(matvar_t* made) const {
    Variable variable = made != nullptr ? Variable(made, Mat_VarFree) : nullptr;
    if (!complaint.empty()) reject();
    return variable;
  }

  [[noreturn]] void reject() const {
    refuse("{} is a MATLAB file that is cut short or damaged ({})", path_, complaint);
  }

  std::string path_;
  std::unique_ptr<mat_t, int (*)(mat_t*)> file_{nullptr, Mat_Close};
};

Element element_of(const matvar_t& variable) {
  const matio_classes kind = variable.class_type;
  if (kind == MAT_C_CHAR || kind == MAT_C_CELL) return {Kind::text};
  if (kind < MAT_C_DOUBLE || kind > MAT_C_UINT64 || variable.isComplex != 0) return {};
  const std::size_t size = Mat_SizeOfClass(kind);
  if (variable.isLogical != 0) return {Kind::boolean, size};
  if (kind <= MAT_C_SINGLE) return {Kind::real, size};
  return {(kind - MAT_C_INT8) % 2 == 0 ? Kind::integer : Kind::natural, size};
}

std::u32string letters_of(const matvar_t& text) {
  if (text.data == nullptr) return {};
  if (Mat_SizeOf(text.data_type) == 2) {
    const std::span units(static_cast<const char16_t*>(text.data), text.nbytes / 2);
    return {units.begin(), units.end()};
  }
  return std::filesystem::path(std::string(static_cast<const char*>(text.data), text.nbytes))
      .u32string();
}

/// A char array is padded with spaces, and stored column by column.
std::vector<std::string> rows_of(const matvar_t* text, const std::string& origin) try {
  if (text == nullptr || text->class_type != MAT_C_CHAR || text->rank < 1) {
    refuse("{} is a cell array of other things than text", origin);
  }
  const std::u32string letters = letters_of(*text);
  std::vector<std::u32string> rows(
      std::max<std::size_t>(1, std::min(text->dims[0], letters.size())));
  for (std::size_t i = 0; i < letters.size(); ++i) rows[i % rows.size()] += letters[i];
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (const std::u32string& row : rows) {
    texts.push_back(std::filesystem::path(row.substr(0, row.find_last_not_of(U' ') + 1)).string());
  }
  return texts;
} catch (const std::filesystem::filesystem_error&) {
  refuse("{} holds text that is not Unicode", origin);
}

std::vector<std::string> texts_of(matvar_t& variable, const StoredArray& array) {
  const auto count = static_cast<std::size_t>(array.size());
  std::vector<std::string> texts;
  if (variable.class_type == MAT_C_CHAR) texts = rows_of(&variable, array.origin);
  for (std::size_t i = 0; variable.class_type == MAT_C_CELL && i < count; ++i) {
    const auto rows = rows_of(Mat_VarGetCell(&variable, static_cast<int>(i)), array.origin);
    if (rows.size() != 1) refuse("{} has a cell with {} rows of text", array.origin, rows.size());
    texts.push_back(rows.front());
  }
  if (texts.size() != count) refuse("{} is damaged", array.origin);
  return texts;
}

/// `fetch` reads the variable with its values.
StoredArray array_of(const matvar_t& variable, const std::string& path, const std::string& name,
                     const std::function<Variable()>& fetch) {
  StoredArray array{.file = path,
                    .origin = fmt::format("{} ({})", path, name),
                    .dims = {variable.dims, variable.dims + variable.rank},
                    .element = element_of(variable),
                    .column_major = true,
                    .from_matlab = true};
  if (array.element.kind == Kind::other) {
    refuse("{} is sparse, complex or an object; save full(double()) or cellstr() of it",
           array.origin);
  }
  if (array.size() > static_cast<double>(file_size(path)) * kBestCompression) {
    refuse("{} is cut short: it promises {}", array.origin, array.form());
  }
  if (variable.class_type == MAT_C_CHAR) array.dims.resize(1);
  array.read_texts = [fetch, array] { return texts_of(*fetch(), array); };
  array.read = [fetch, array](const Sink& sink) {
    const Variable whole = fetch();
    const auto bytes = static_cast<std::size_t>(array.size()) * array.element.size;
    if (whole->data == nullptr || whole->nbytes != bytes) refuse("{} is damaged", array.origin);
    sink({static_cast<const std::byte*>(whole->data), bytes});
  };
  return array;
}

/// The fields of a struct become arrays called "struct/field".
void add(matvar_t& variable, const std::string& path, const std::string& name,
         const std::function<Variable()>& fetch, std::vector<StoredArray>& arrays) {
  if (variable.dims == nullptr) return;
  const bool is_one = std::all_of(variable.dims, variable.dims + variable.rank,
                                  [](std::size_t side) { return side == 1; });
  if (variable.class_type != MAT_C_STRUCT || !is_one) {
    arrays.push_back(named_array(name, [&] { return array_of(variable, path, name, fetch); }));
    return;
  }
  for (unsigned i = 0; i < Mat_VarGetNumberOfFields(&variable); ++i) {
    matvar_t* field = Mat_VarGetStructFieldByIndex(&variable, i, 0);
    if (field == nullptr || field->name == nullptr) continue;
    const auto fetch_field = [=] {
      const Variable whole = fetch();
      const Variable part(whole, Mat_VarGetStructFieldByIndex(whole.get(), i, 0));
      if (!part) refuse("{} ({}) is damaged", path, name);
      return part;
    };
    add(*field, path, name + '/' + field->name, fetch_field, arrays);
  }
}

}  // namespace

std::vector<StoredArray> open_matlab_arrays(const std::string& path) {
  std::vector<StoredArray> arrays;
  MatFile file(path);
  while (const Variable variable = file.next()) {
    if (variable->name == nullptr) continue;
    const std::string name = variable->name;
    add(*variable, path, name, [=] { return MatFile(path).read(name); }, arrays);
  }
  return arrays;
}

}  // namespace covey
