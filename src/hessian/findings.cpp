#include "hessian/findings.hpp"

#include <algorithm>

#include "base/table.hpp"

namespace covey {
namespace {

std::optional<double> single(const Bundle& results, const std::string& name) {
  const std::vector<double> values = results.values(name);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

Json list(const std::vector<double>& values) { return Json::array({values.begin(), values.end()}); }

Index unconverged(const Bundle& results) {
  const auto flags = results.integers.find("converged");
  return flags == results.integers.end() ? 0 : std::ranges::count(flags->second, 0);
}

struct LayerTrace {
  std::string layer;
  double trace = 0, error = 0;
};

std::vector<LayerTrace> layer_traces(const Bundle& results) {
  const std::vector<double> traces = results.values("layer_traces");
  const std::vector<double> errors = results.values("layer_trace_errors");
  std::vector<LayerTrace> layers(traces.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i] = {results.strings.at("layer_names")[i], traces[i], errors[i]};
  }
  return layers;
}

void log_table(const std::vector<Row>& rows, Log& log) {
  if (rows.size() > 1) log.line("\n{}", table_text(rows, 1));
}

}  // namespace

void log_findings(const Bundle& results, Log& log) {
  const std::vector<double> residuals = results.values("residuals");
  std::vector<Row> rows{{"", "eigenvalue", "residual"}};
  for (const double value : results.values("eigenvalues")) {
    rows.push_back({std::to_string(rows.size()), fmt::format("{:#.6g}", value),
                    fmt::format("{:.1e}", residuals[rows.size() - 1])});
  }
  log_table(rows, log);

  std::vector<LayerTrace> layers = layer_traces(results);
  if (const auto total = single(results, "trace")) {
    layers.push_back({"total", *total, *single(results, "trace_error")});
  }
  rows = {{"layer", "trace", "standard error"}};
  for (const auto& [layer, trace, error] : layers) {
    rows.push_back({layer, fmt::format("{:#.5g}", trace), fmt::format("{:#.3g}", error)});
  }
  log_table(rows, log);

  if (const Index count = unconverged(results); count > 0) {
    log.warn(
        fmt::format("{} of the eigenvalues did not reach the tolerance; see their residuals. Raise "
                    "--max-steps or --tolerance, and use --precision fp32.",
                    count));
  }
}

HessianOutcome outcome_of(Status status, const Bundle& results, const std::string& path,
                          std::optional<double> seconds_per_product) {
  std::vector<Json> layers;
  for (const auto& [layer, trace, error] : layer_traces(results)) {
    layers.push_back(Json::object({{"layer", layer}, {"trace", trace}, {"trace_error", error}}));
  }
  const bool finished = status == Status::done;
  const Json summary =
      Json::object({{"finished", Json::boolean(finished)},
                    {"parameters", results.counts.at("parameters")},
                    {"samples", results.counts.at("samples")},
                    {"eigenvalues", list(results.values("eigenvalues"))},
                    {"residuals", list(results.values("residuals"))},
                    {"converged", Json::boolean(finished && unconverged(results) == 0)},
                    {"trace", single(results, "trace")},
                    {"trace_error", single(results, "trace_error")},
                    {"layers", Json::array(layers)},
                    {"seconds_per_product", seconds_per_product},
                    {"out", path}});
  return {status, summary};
}

}  // namespace covey
