#include "hdf5/bundle.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "hdf5/bundle_sets.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

using HighFive::DataTypeClass;

template <class Shaped>
void read_shaped(const HighFive::DataSet& dataset, Shaped& shaped) {
  shaped.dims = dataset.getDimensions();
  shaped.values.resize(dataset.getElementCount());
  dataset.read_raw(shaped.values.data());
}

void read_data_set(const HighFive::DataSet& dataset, const std::string& name, Bundle& bundle) {
  const HighFive::DataType type = dataset.getDataType();
  if (type.getClass() == DataTypeClass::String) {
    bundle.strings[name] = read_strings(dataset);
  } else if (type.getClass() == DataTypeClass::Integer) {
    dataset.read(bundle.integers[name]);
  } else if (type.getSize() == sizeof(float)) {
    read_shaped(dataset, bundle.arrays[name]);
  } else {
    read_shaped(dataset, bundle.numbers[name]);
  }
}

template <class From, class Visit>
void for_each_type(From& from, Bundle& to, const Visit& visit) {
  visit(from.numbers, to.numbers);
  visit(from.arrays, to.arrays);
  visit(from.integers, to.integers);
  visit(from.strings, to.strings);
}

std::string read_text(const HighFive::Attribute& attribute) {
  const auto padded = attribute.read<std::string>();
  return unpadded(padded);
}

}  // namespace

std::vector<double> Bundle::values(const std::string& name) const {
  const auto found = numbers.find(name);
  return found == numbers.end() ? std::vector<double>{} : found->second.values;
}

void Bundle::add(const std::string& prefix, Bundle more) {
  for_each_type(more, *this, [&](auto& from, auto& to) {
    for (auto& [name, values] : from) to[prefix + name] = std::move(values);
  });
}

Bundle Bundle::within(const std::string& prefix) const {
  Bundle some;
  for_each_type(*this, some, [&](const auto& from, auto& to) {
    for (const auto& [name, values] : from) {
      if (name.starts_with(prefix)) to[name.substr(prefix.size())] = values;
    }
  });
  return some;
}

void write_data_sets(HighFive::Group root, const Bundle& bundle) {
  for (const auto& [name, numbers] : bundle.numbers) {
    if (numbers.values.empty()) continue;
    if (numbers.dims.empty()) {
      root.createDataSet(name, numbers.values.front());
    } else {
      write_doubles(root, name, numbers.dims, numbers.values);
    }
  }
  for (const auto& [name, array] : bundle.arrays) {
    if (!array.values.empty()) write_array(root, name, array);
  }
  for (const auto& [name, integers] : bundle.integers) {
    if (!integers.empty()) write_integers(root, name, integers);
  }

  for (const auto& [name, strings] : bundle.strings) {
    if (!strings.empty()) write_strings(root, name, strings);
  }
}

Bundle read_data_sets(const HighFive::Group& group) {
  Bundle bundle;
  for (const std::string& name : group.listObjectNames()) {
    if (group.getObjectType(name) != HighFive::ObjectType::Dataset) continue;
    read_data_set(group.getDataSet(name), name, bundle);
  }
  return bundle;
}

std::string encode_bundle(const Bundle& bundle) {
  return hdf5_image([&](HighFive::File& file) {
    const HighFive::Group root = file.getGroup("/");
    for (const auto& [name, text] : bundle.texts) write_text_attribute(root, name, text);
    for (const auto& [name, count] : bundle.counts) file.createAttribute(name, count);
    write_data_sets(root, bundle);
  });
}

void write_bundle(const std::string& path, const Bundle& bundle) {
  write_atomically(path, encode_bundle(bundle));
}

Bundle read_bundle(const std::string& path) {
  return reading_hdf5(path, [&] {
    const HighFive::File file = open_hdf5(path);
    Bundle bundle = read_data_sets(file.getGroup("/"));
    for (const std::string& name : file.listAttributeNames()) {
      const HighFive::Attribute attribute = file.getAttribute(name);
      if (attribute.getDataType().getClass() == DataTypeClass::String) {
        bundle.texts[name] = read_text(attribute);
      } else {
        attribute.read(bundle.counts[name]);
      }
    }
    return bundle;
  });
}

std::string peek_text(const std::string& path, const std::string& name) {
  try {
    return reading_hdf5(path, [&] { return read_text(open_hdf5(path).getAttribute(name)); });
  } catch (const Error&) {
    return "";
  }
}

}  // namespace covey
