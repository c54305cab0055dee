#include "model/blocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "base/toml.hpp"
#include "graph/operation.hpp"

namespace covey {
namespace {

constexpr int kMaxNesting = 16;
constexpr std::size_t kMaxKeys = 64;  ///< of a block's use
/// Of the names and values that blocks unroll to, which could otherwise double at each level.
constexpr std::size_t kMaxUnrolledBytes = 4 * kMostTomlBytes;

/// "$width" is the parameter "width".
std::optional<std::string_view> parameter_in(const Property& value) {
  if (value.kind != Property::Kind::text || !value.spelling.starts_with('$')) return std::nullopt;
  return std::string_view(value.spelling).substr(1);
}

struct Definition {
  const Property* layers = nullptr;
  std::vector<std::string_view> keys{"type", "name", "from", "repeat"};  ///< that a use may have

  void add_parameters_in(const Property& value) {
    for (const Property& item : value.items) add_parameters_in(item);
    const auto name = parameter_in(value);
    if (!name || std::ranges::count(keys, *name) > 0) return;
    keys.push_back(*name);
    if (keys.size() > kMaxKeys) value.reject(fmt::format("a block may have {} keys", kMaxKeys));
  }
};

/// The file's own list, or one pass through a block.
struct Scope {
  const Scope* outer = nullptr;
  const Property* layers = nullptr;
  const Property* use = nullptr;  ///< the table in `outer` that holds the arguments
  std::string prefix;
  int depth = 0;
};

/// A value, and the scope where it was written, whose names it uses.
struct Written {
  const Property& value;
  const Scope& scope;

  /// Follows a parameter to its argument.
  Written resolved() const {
    const auto name = parameter_in(value);
    if (!name || scope.use == nullptr) return *this;
    const Property* argument = scope.use->find(*name);
    if (argument == nullptr) {
      scope.use->reject(fmt::format("block {} needs '{}'", scope.layers->key, *name));
    }
    return Written{*argument, *scope.outer}.resolved();
  }

  std::optional<Written> find(std::string_view key) const {
    const Property* item = value.find(key);
    if (item == nullptr) return std::nullopt;
    return Written{*item, scope}.resolved();
  }
};

class Unroller {
 public:
  Unroller(const Property* blocks, std::vector<Blueprint::Layer>& layers) : layers_(layers) {
    for (int i = 0; const Blueprint::Layer& input : layers) names_[input.name] = i++;
    for (const OperationType& type : operation_types()) {
      if (type.name != "input") types_.push_back(type.name);
    }
    if (blocks == nullptr) return;
    if (blocks->kind != Property::Kind::table) blocks->reject("blocks must be a table");
    for (const Property& block : blocks->items) define(block);
  }

  /// The first layer reads `input`, unless it says otherwise. Returns the last one.
  int unroll(const Scope& scope, int input) {
    names_.try_emplace(scope.prefix + "input", input);
    std::map<std::string_view, int> counts;  // of each type so far
    int last = input;
    for (const Property& item : scope.layers->items) {
      const Written table{item, scope};
      const std::string_view type = type_of(table);
      const std::string name = name_of(table, fmt::format("{}{}", type, ++counts[type]));
      std::vector<int> from = layers_in(table, "from").value_or(std::vector{last});
      const auto block = blocks_.find(type);
      last = block != blocks_.end() ? use(block->second, table, name, from)
                                    : add(*find_operation(type), table, name, std::move(from));
      names_[name] = last;
    }
    return last;
  }

  int layer_called(const Property& name) { return earlier_layer({name, {}}); }

 private:
  void define(const Property& block) {
    if (block.kind != Property::Kind::array || block.items.empty()) {
      block.reject(fmt::format("block {} must be a list of layers", block.key));
    }
    // Others it may hide, so that a new type breaks no file.
    if (const OperationType* type = find_operation(lowercase(block.key));
        type != nullptr && type->has_weights() && type->arity == Arity::one) {
      block.reject(
          fmt::format("a block cannot be called '{}', which is a type of layer", block.key));
    }
    (blocks_[block.key] = {&block}).add_parameters_in(block);
    types_.push_back(block.key);
  }

  int add(const OperationType& type, const Written& table, const std::string& name,
          std::vector<int> from) {
    if (std::ssize(layers_) > kMaxLayers) {
      table.value.reject(fmt::format("more layers than the limit of {}", kMaxLayers));
    }
    std::optional<int> like;
    if (const auto other = table.find("like")) like = earlier_layer(*other);
    Property keys = filled_in(table, table.value.key);
    if (type.arity == Arity::none && !table.find("from")) from.clear();
    std::erase_if(keys.items, [](const Property& item) {
      return item.key == "type" || item.key == "name" || item.key == "from";
    });
    layers_.push_back({std::string(type.name), name, std::move(keys), std::move(from), like});
    return static_cast<int>(layers_.size()) - 1;
  }

  int use(const Definition& block, const Written& table, const std::string& name,
          const std::vector<int>& from) {
    check_use(block, table, from);
    const auto pass = [&](const std::string& called, int input) {
      unused(called + ".input", table);
      const Scope inner{&table.scope, block.layers, &table.value, called + '.',
                        table.scope.depth + 1};
      return unroll(inner, input);
    };
    const auto repeat = table.find("repeat");
    if (!repeat) return pass(name, from.front());
    int last = from.front();
    for (Index i = 0; i < repeat->value.integer(1, kMaxLayers); ++i) {
      const std::string numbered = unused(fmt::format("{}.{}", name, i), table);
      last = pass(numbered, last);
      names_[numbered] = last;
    }
    return last;
  }

  static void check_use(const Definition& block, const Written& table,
                        const std::vector<int>& from) {
    const std::string& type = block.layers->key;
    table.value.allow_only(block.keys);
    if (from.size() != 1) table.value.reject(fmt::format("{} needs one layer in 'from'", type));
    for (const Scope* scope = &table.scope; scope != nullptr; scope = scope->outer) {
      if (scope->layers == block.layers)
        table.value.reject(fmt::format("block {} contains itself", type));
    }
    if (table.scope.depth == kMaxNesting) {
      table.value.reject(fmt::format("blocks are nested over {} deep", kMaxNesting));
    }
  }

  std::string_view type_of(const Written& table) const {
    const auto type = table.find("type");
    if (!type) table.value.reject("each layer must be a table with a 'type'");
    const auto block = blocks_.find(type->value.text());
    return block != blocks_.end() ? block->first : types_[type->value.choice(types_)];
  }

  std::string name_of(const Written& table, const std::string& usual) {
    const auto given = table.find("name");
    const std::string& name = given ? given->value.text() : usual;
    if (!is_plain_name(name)) {
      table.value.reject(
          "a layer's name must not be empty, or hold '/', ',' or control characters");
    }
    return unused(table.scope.prefix + name, table);
  }

  std::string unused(const std::string& name, const Written& table) {
    if (names_.contains(name)) {
      table.value.reject(fmt::format("there is a layer called '{}' already", name));
    }
    charge(name.size(), table.value);
    return name;
  }

  /// Looks within the name's own block first, and then in those around it.
  int earlier_layer(const Written& name) {
    const std::string& text = name.value.text();
    for (const Scope* scope = &name.scope; scope != nullptr; scope = scope->outer) {
      charge(scope->prefix.size() + text.size(), name.value);
      if (const auto found = names_.find(scope->prefix + text); found != names_.end())
        return found->second;
    }
    std::vector<std::string_view> known;
    for (const auto& [full, layer] : names_) {
      const std::string& prefix = name.scope.prefix;
      if (full.starts_with(prefix)) known.push_back(std::string_view(full).substr(prefix.size()));
    }
    name.value.reject(
        fmt::format("no earlier layer is called '{}'{}", text, suggestion(text, known)));
  }

  /// The layer or the list of layers under a key, if the table has it.
  std::optional<std::vector<int>> layers_in(const Written& table, std::string_view key) {
    const auto names = table.find(key);
    if (!names) return std::nullopt;
    std::vector<int> layers;
    for (const Property& name : names->value.list()) {
      layers.push_back(earlier_layer(Written{name, names->scope}.resolved()));
    }
    return layers;
  }

  /// A copy with arguments in place of parameters. They keep their lines, for messages.
  Property filled_in(const Written& written, const std::string& key) {
    const Written source = written.resolved();
    const Property& value = source.value;
    charge(key.size() + value.spelling.size(), value);
    Property copy{value.kind, key, value.place, value.spelling};
    for (const Property& item : value.items) {
      const bool is_array = value.kind == Property::Kind::array;
      copy.items.push_back(filled_in({item, source.scope}, is_array ? key : item.key));
    }
    return copy;
  }

  void charge(std::size_t bytes, const Property& cause) {
    constexpr std::size_t kOverhead = 16;
    unrolled_bytes_ += kOverhead + bytes;
    if (blocks_.empty() || unrolled_bytes_ <= kMaxUnrolledBytes) return;
    cause.reject(fmt::format("the blocks unroll to over {} MiB", kMaxUnrolledBytes >> 20));
  }

  std::vector<Blueprint::Layer>& layers_;
  std::map<std::string_view, Definition> blocks_;
  std::vector<std::string_view> types_;  ///< of layers, and then of blocks
  std::map<std::string, int> names_;     ///< in full, of layers, blocks and the inputs of blocks

  std::size_t unrolled_bytes_ = 0;
};

}  // namespace

std::vector<int> unroll_layers(const Property& root, std::vector<Blueprint::Layer>& inputs,
                               const std::vector<Property>& wanted) {
  Unroller unroller(root.find("blocks"), inputs);
  unroller.unroll({.layers = root.find("layers")}, 0);
  std::vector<int> layers(wanted.size());
  std::ranges::transform(wanted, layers.begin(),
                         [&](const Property& name) { return unroller.layer_called(name); });
  return layers;
}

}  // namespace covey
