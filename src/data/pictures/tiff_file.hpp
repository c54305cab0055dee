#pragma once

#include <tiffio.h>
#include <array>
#include <cstdio>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "data/pictures/picture.hpp"

namespace covey {

/// An open file, with what libtiff last complained of.
class Tiff {
 public:
  Tiff(std::string path, const char* mode) : path_(std::move(path)) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, Picture::kMostValues);
    TIFFOpenOptionsSetErrorHandlerExtR(options, take_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options, [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    file_.reset(TIFFOpenExt(path_.c_str(), mode, options));
    TIFFOpenOptionsFree(options);
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;

  TIFF* get() const { return file_.get(); }
  const std::string& path() const { return path_; }

  template <class T = std::uint16_t>
  T field(std::uint32_t tag, T otherwise = {}) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

  void require(bool is_well) const {
    if (!is_well || !problem_.empty())
      refuse("{} is a TIFF that is cut short or cannot be read: {}", path_, problem_);
  }

 private:
  static int take_error(TIFF* /*file*/, void* self, const char* /*module*/, const char* format,
                        va_list values) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    static_cast<Tiff*>(self)->problem_ = text.data();
    return 1;
  }

  std::string path_, problem_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_{nullptr, TIFFClose};
};

}  // namespace covey
