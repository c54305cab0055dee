#include "tracing/replay.hpp"

#include <fmt/ranges.h>
#include <algorithm>

#include "base/error.hpp"
#include "graph/declaration.hpp"
#include "model/json_property.hpp"
#include "tracing/batch.hpp"
#include "tracing/calls.hpp"
#include "tracing/outputs.hpp"

namespace covey::tracing {
namespace {

using Use = ImportedParameter::Use;

const std::string& text_at(const Property& table, std::string_view key) {
  return member(table, key).text();
}

const std::string& name_of(const Property& call) { return text_at(member(call, "with"), "name"); }

PortRole role_in(const Property& table) {
  const Property* role = table.find("role");
  return role != nullptr ? PortRole(role->choice(kPortRoleNames)) : PortRole::none;
}

Conventions::Defaults texts_in(const Property& table) {
  Conventions::Defaults all;
  for (const Property& item : table.items) all[item.key] = item.text();
  return all;
}

class Replay {
 public:
  Replay(Property trace, NamedArrays arrays, const std::string& path)
      : trace_(std::move(trace)),
        arrays_(std::move(arrays)),
        path_(path),
        builder_(path, member(trace_, "batch").integer(3, kMaxLength)),
        tracer_(builder_, member(trace_, "batch").integer(3, kMaxLength),
                Tracer::Reading::literal) {}

  ImportedModel run() {
    const std::vector<Property>& calls = member(trace_, "calls").items;
    for (const Property& call : calls) {
      if (text_at(call, "call") == "input") values_.push_back(input(call));
    }
    if (values_.empty()) refuse("{} has no input", path_);
    if (!member(trace_, "any_size").boolean()) tracer_.build_size_in();
    for (const Property& call : std::span(calls).subspan(values_.size())) repeat(call);
    require_no_failures();
    for (const Property& write : member(trace_, "writes").items) {
      const Value &state = value_at(member(write, "state")),
                  &next = value_at(member(write, "value"));
      if (next.has_samples) refuse("{} writes a value of each sample to a buffer", path_);
      tracer_.add("write", {state.layer, tracer_.holding(next, tracer_.sides(state.layer))});
    }
    return finished();
  }

 private:
  const Value& value_at(const Property& place) const {
    return values_[place.integer(0, std::ssize(values_) - 1)];
  }

  /// A row of numbers that is the only input is read as a single pixel.
  Value input(const Property& call) {
    const Dims dims = integers_of(member(call, "shape"));
    if (dims.size() < 2 || dims.size() > 5)
      refuse("{}: the input {} needs an axis for the batch, and up to 4 more", path_,
             name_of(call));
    Shape shape;
    for (const Index side : std::span(dims).subspan(1)) shape.append(side);
    const Property& settings = member(call, "with");
    const bool is_pixel = shape.rank() == 1 && settings.find("sole") != nullptr;
    const int layer =
        builder_.add_input(name_of(call), is_pixel ? shape.widened(3) : shape, role_in(settings));
    if (is_pixel) tracer_.build_size_in(layer);
    return reshape(tracer_.value_of(layer), dims);
  }

  Value weight(const Property& call) {
    const Property& settings = member(call, "with");
    auto stored = arrays_.extract(name_of(call));
    if (stored.empty()) refuse("the file has no array {:?} for it", name_of(call));
    const bool is_trained = member(settings, "trained").boolean();
    ImportedParameter parameter{
        stored.key(), std::move(stored.mapped()), {}, is_trained ? Use::trained : Use::frozen};
    if (settings.find("apart") != nullptr) tracer_.keep_apart(parameter.name);
    if (settings.find("written") == nullptr) return tracer_.weight(std::move(parameter));
    const int layer =
        tracer_.add({.name = parameter.name,
                     .type = "state",
                     .attributes = {{"shape", Dims{std::ssize(parameter.array.values)}}},
                     .parameters = {{"weight", parameter}}});
    return reshape(tracer_.value_of(layer), integers_of(member(call, "shape")));
  }

  /// Zeros stand in for the result of a call that fails, so that later ones can be tried.
  void repeat(const Property& call) {
    const std::string &operation = text_at(call, "call"), &layer = text_at(call, "layer");
    TracedCall given{tracer_, {}, integers_of(member(call, "shape")), member(call, "with")};
    for (const Property& place : member(call, "of").items)
      given.operands.push_back(place.spelling == "-1" ? Optional() : value_at(place));
    tracer_.name_layers(layer.empty() ? "" : layer + '.');
    try {
      values_.push_back(operation == "weight" ? weight(call) : result_of(operation, given));
    } catch (const Error& error) {
      note_failure(call, error.what());
      values_.push_back(stand_in(given.dims));
    }
  }

  Value stand_in(const Dims& dims) {
    const Value zero = tracer_.value_of(tracer_.holding(0, {}));
    try {
      return broadcast_with_batch(zero, dims);
    } catch (const Error&) {
      require_no_failures();
      throw;
    }
  }

  void note_failure(const Property& call, std::string_view reason) {
    if (reason.starts_with(path_ + ": ")) reason.remove_prefix(path_.size() + 2);
    const std::string &layer = text_at(call, "layer"), &line = text_at(call, "line");
    std::set<std::string>& places = failures_[fmt::format("{}: {}", text_at(call, "call"), reason)];
    if (!line.empty()) places.insert("at " + line);
    if (line.empty() && !layer.empty()) places.insert("in " + layer);
  }

  void require_no_failures() const {
    std::string lines;
    for (const auto& [cause, places] : failures_) {
      lines += "\n  " + cause;
      for (const std::string& place : places) lines += "\n    " + place;
    }
    if (!lines.empty()) refuse("the model does what Covey cannot repeat:{}", lines);
  }

  std::pair<int, Ending> exit_for(const Property& output) {
    const Value& value = value_at(member(output, "value"));
    const PortRole role = role_in(output);
    try {
      if (is_averaged(role))  // for which the order of its values is of no account
        return {value.layer >= 0 ? value.layer : tracer_.holding(value, value.dims()),
                Ending::none};
      if (role == PortRole::prediction) return {tracer_.layer_of(value), Ending::none};
      return exit_of(value, is_vector(value));
    } catch (const Error& error) {
      refuse("Covey cannot give the model's output {}: {}", text_at(output, "name"), error.what());
    }
  }

  ImportedModel finished() {
    tracer_.name_layers("");
    std::vector<Port> ports;
    Conventions conventions{.defaults = texts_in(member(trace_, "defaults")),
                            .needs = texts_in(member(trace_, "needs"))};
    for (const Property& output : member(trace_, "outputs").items) {
      const auto [layer, ending] = exit_for(output);
      ports.push_back({text_at(output, "name"), layer, role_in(output)});
      conventions.endings.push_back(ending);
    }
    if (ports.empty()) refuse("{} has no output", path_);
    values_.clear();
    return builder_.finish(ports, conventions);
  }

  const Property trace_;
  NamedArrays arrays_;
  const std::string& path_;
  ModelBuilder builder_;
  Tracer tracer_;
  Values values_;                                          ///< one for each call so far
  std::map<std::string, std::set<std::string>> failures_;  ///< their causes and places
};

}  // namespace

ImportedModel replay(std::string_view json, NamedArrays arrays, const std::string& path) {
  return Replay(property_of_json(json, path), std::move(arrays), path).run();
}

}  // namespace covey::tracing
