#include "run/optimizer_file.hpp"

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/safetensors.hpp"

#include <ranges>
#include "run/optimizer_settings.hpp"

namespace covey {
namespace {

constexpr const char* kDefinition = "optimizer";

std::set<std::string> names_in(const Json& list) {
  std::set<std::string> names;
  for (const Json& item : list.items()) names.insert(item.string().value_or(""));
  return names;
}

bool is_true(const Json& value) { return value.text() == "true"; }

UpdateGroup group_in(const Json& given, op::UpdateRule rule) {
  const auto take = [&](const char* key, double& value) {
    value = given.at(key).number().value_or(value);
  };
  UpdateGroup group{.members = names_in(given.at("members")),
                    .column = given.integer_at("column").value_or(0),
                    .decays_all = true,
                    .steps_before = given.integer_at("steps_before").value_or(0)};
  take("momentum", rule.momentum);
  take("beta2", rule.beta2);
  take("eps", rule.epsilon);
  take("weight_decay", rule.weight_decay);
  take("dampening", group.dampening);
  take("lr_decay", group.rate_decay);
  take("momentum_decay", group.momentum_decay);
  take("mu_product", group.momentum_product);
  rule.epsilon = std::max(rule.epsilon, 1e-30);  // the gaps between parameters would be 0 / 0
  rule.nesterov = is_true(given.at("nesterov"));
  rule.amsgrad = is_true(given.at("amsgrad"));
  rule.centered = is_true(given.at("centered"));
  rule.maximizes = is_true(given.at("maximize"));
  rule.decouples = is_true(given.at("decoupled_weight_decay"));
  group.rule = rule;
  return group;
}

bool is_sound(const OptimizerFile& file) {
  const auto has_column = [&](const UpdateGroup& group) {
    return group.column >= 0 && group.column < file.columns();
  };
  return file.rates.dims.size() == 2 && !file.rates.values.empty() && !file.groups.empty() &&
         (file.momenta.values.empty() || file.momenta.dims == file.rates.dims) &&
         std::ranges::all_of(file.groups, has_column);
}

bool has_steady_momenta(const OptimizerFile& file) {
  return std::ranges::all_of(file.groups, [&](const UpdateGroup& group) {
    return std::ranges::all_of(std::views::iota(Index{0}, file.rows()), [&](Index row) {
      return static_cast<float>(file.momentum(row, group)) ==
             static_cast<float>(group.rule.momentum);
    });
  });
}

OptimizerFile parse(Safetensors contents, const std::string& path) {
  OptimizerFile file{.definition = contents.metadata[kDefinition],
                     .rates = std::move(contents.arrays["rates"]),
                     .momenta = std::move(contents.arrays["momenta"])};
  const Json given = Json::parse_foreign(file.definition, path);
  const auto choice = [&](const char* key, const auto& names) {
    return choose(given.text_at(key).value_or(""), names, fmt::format("{}: {}", path, key));
  };
  const op::UpdateRule rule{.optimizer = op::Optimizer(choice("optimizer", kOptimizerNames)),
                            .formulas = op::Formulas(choice("formulas", kFormulaNames))};
  for (const Json& group : given.at("groups").items()) file.groups.push_back(group_in(group, rule));
  file.left_out = names_in(given.at("left_out"));
  file.has_average = is_true(given.at("has_average"));
  file.overwrite_every = given.integer_at("overwrite_every").value_or(0);
  file.is_by_step = given.text_at("interval") == "step";
  if (!is_sound(file) || rule.optimizer == op::Optimizer::lamb)
    refuse("{} does not describe an optimiser as covey.fit does", path);
  if (has_steady_momenta(file)) file.momenta = {};
  return file;
}

/// The shortest decimal that rounds to it, so that a rate of 0.1 is logged as such.
double widened(float value) {
  return parse_number<double>(fmt::format("{}", value)).value_or(value);
}

}  // namespace

std::shared_ptr<const OptimizerFile> OptimizerFile::read(const Group& group,
                                                         const std::string& path) {
  std::string bytes;
  group.on_chief([&] {
    Safetensors contents = read_safetensors(path);
    std::erase_if(contents.arrays, [](const auto& named) {
      return named.first != "rates" && named.first != "momenta";
    });
    bytes = encode_safetensors(contents.arrays, contents.metadata);
  });
  group.broadcast(bytes);
  auto file = std::make_shared<OptimizerFile>();
  group.agree(
      [&] { *file = parse(decode_safetensors(std::as_bytes(std::span(bytes)), path), path); });
  return file;
}

double OptimizerFile::rate(Index row, Index column) const {
  return widened(rates.values[row * columns() + column]);
}

double OptimizerFile::momentum(Index row, const UpdateGroup& group) const {
  return momenta.values.empty() ? group.rule.momentum
                                : momenta.values[row * columns() + group.column];
}

void OptimizerFile::require_fit(const ParameterLayout& layout, Index epochs,
                                Index steps_per_epoch) const {
  for (const PlacedParameter& p : layout.stored()) {
    const auto has_it = [&](const UpdateGroup& group) { return group.has(p.name); };
    if (layout.is_trained(p) && !left_out.contains(p.name) && std::ranges::none_of(groups, has_it))
      refuse("the optimiser does not know the model's parameter {}", p.name);
  }
  const Index needed = is_by_step ? epochs * steps_per_epoch : epochs;
  if (rows() >= needed) return;
  refuse("the schedule ends after {}, but the run has {}; lengthen it, or train for fewer epochs",
         counted(rows(), is_by_step ? "step" : "epoch"), needed);
}

std::string OptimizerFile::digest(const Progress& progress) const {
  const Index begun = progress.epoch + (progress.current.samples() > 0 ? 1 : 0);
  Checksum of_groups, of_rows;
  of_groups.add(std::span(definition));
  for (Index row = 0; row < std::min(is_by_step ? progress.step : begun, rows()); ++row) {
    of_rows.add(std::span(rates.values).subspan(row * columns(), columns()));
    for (const UpdateGroup& group : groups) {
      const auto value = static_cast<float>(momentum(row, group));
      of_rows.add<float>({&value, 1});
    }
  }
  return fmt::format("{:08x} {:08x}", of_groups.value(), of_rows.value());
}

}  // namespace covey
