#pragma once

#include <cstdint>
#include <string>

#include "hdf5/bundle.hpp"

namespace covey {

/// The attributes of a saved model.
struct Attributes {
  std::string file;  ///< for messages
  Bundle lists;      ///< of which a text or a number is a list of one

  bool has(const std::string& name) const;

  void set(const std::string& name, const std::string& text) { lists.strings[name] = {text}; }
  void set(const std::string& name, Index count) { lists.integers[name] = {count}; }
  void set(const std::string& name, double number) {
    lists.numbers[name] = Numbers::list({number});
  }
  void set(const std::string& name, const std::vector<std::uint32_t>& checksums) {
    lists.integers[name] = {checksums.begin(), checksums.end()};
  }

  /// These refuse a file that lacks it. Integers and other numbers stand for each other.
  void get(const std::string& name, std::string& text) const;
  void get(const std::string& name, Index& count) const;
  void get(const std::string& name, double& number) const;
  void get(const std::string& name, std::vector<std::uint32_t>& checksums) const;
  std::vector<double> numbers(const std::string& name) const;
};

}  // namespace covey
