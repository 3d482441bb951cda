// Diagnoses a wrong value: it names the first other contract that the backend's outputs would have kept.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/run/result.hpp"

namespace ulphound {
namespace detail {

struct Hypothesis {
  std::string_view text;
  void (*assume)(Contract&);
  /// A value that this cause leaves and others hardly would. It counts however wide the bound is.
  bool (*is_telltale)(double) = [](double) { return false; };
  /// A narrow format would admit a miss of a few ULPs of f32, and is no likely cause of it.
  bool is_narrow() const {
    Contract contract;
    assume(contract);
    return contract.operand_precision != 0 || contract.accumulator != f32;
  }
};

/// Those that excuse least come first.
inline constexpr std::array<Hypothesis, 15> hypotheses{{
    {"flushed subnormals", [](Contract& c) { c.flushes_subnormals = true; }, [](double y) { return y == 0; }},
    {"floats that saturate on overflow", [](Contract& c) { c.float_overflow = Overflow::saturate; }},
    {"floats that overflow to infinity", [](Contract& c) { c.float_overflow = Overflow::natural; }},
    {"integers that saturate", [](Contract& c) { c.integer_overflow = Overflow::saturate; }},
    {"integers that wrap", [](Contract& c) { c.integer_overflow = Overflow::natural; }},
    {"truncation on store", [](Contract& c) { c.faithful_stores = true; }},
    {"an accumulator that truncates", [](Contract& c) { c.accumulator_truncates = true; }},
    {"integers that pass through a float", [](Contract& c) { c.integers_through_float = true; }},
    {"pairs of 8-bit products that saturate to 16 bits", [](Contract& c) { c.int8_pairs_saturate = true; },
     [](double y) { return y == 32767 || y == -32768; }},
    {"8-bit weights rounded to even numbers", [](Contract& c) { c.int8_weights_halved = true; }},
    {"a one-pass variance", [](Contract& c) { c.one_pass_variance = true; }},
    {"TF32 operands", [](Contract& c) { c.operand_precision = 11; }},
    {"an f16 accumulator", [](Contract& c) { c.accumulator = f16; }},
    {"bf16 operands", [](Contract& c) { c.operand_precision = 8; }},
    {"a bf16 accumulator", [](Contract& c) { c.accumulator = bf16; }},
}};

inline bool admits_all(const Bound& bound, const Tensor& actual) {
  if (bound.size() != actual.count()) return false;
  for (Index i = 0; i < bound.size(); ++i) {
    if (!bound.admits(actual, i)) return false;
  }
  return true;
}

/// The bound on the wrong output, where the outputs before it are anchors.
inline Bound bound_on_wrong_output(const Exhibit& exhibit, const std::vector<Contract>& contracts, const OpTable& ops) {
  const Graph& graph = exhibit.graph;
  const auto contract_of = [&](Index node) -> const Contract& { return contracts[node]; };
  std::optional<Bound> bound;
  interpret(graph, ops, exhibit.leaves, contract_of, [&](ValueId id, const Bound& stored) -> const Tensor* {
    if (id == exhibit.wrong) bound = stored;
    if (bound || !graph.is_output(id)) return nullptr;
    const Tensor& actual = exhibit.output(id);
    return admits_all(stored, actual) ? &actual : nullptr;
  });
  return bound.value();
}

inline bool is_near_miss(const Bound& bound, const Tensor& actual) {
  for (Index i = 0; i < bound.size(); ++i) {
    const Interval x = bound.interval(i);
    if (!bound.admits(actual, i) && !widened(x, 0x1p-19 * x.magnitude()).contains(actual.real(i))) return false;
  }
  return true;
}

/// Whether the hypothesis explains each wrong element, and does not merely excuse it. Either the new bound is tight,
/// or the value is its very end, as a truncated one is.
inline bool explains(const Hypothesis& hypothesis, const Exhibit& exhibit, const OpTable& ops) {
  std::vector<Contract> assumed = exhibit.contracts;
  std::ranges::for_each(assumed, hypothesis.assume);
  if (assumed == exhibit.contracts) return false;
  const Tensor& actual = exhibit.output(exhibit.wrong);
  const Bound loose = bound_on_wrong_output(exhibit, assumed, ops);
  if (!admits_all(loose, actual)) return false;

  const Bound declared = bound_on_wrong_output(exhibit, exhibit.contracts, ops);
  const DType dtype = actual.type.dtype;
  const double tight = root_mean_square(loose) / 10;
  if (hypothesis.is_narrow() && is_near_miss(declared, actual)) return false;
  for (Index i = 0; i < actual.count(); ++i) {
    if (declared.admits(actual, i) || loose.is_point(i) || hypothesis.is_telltale(actual.real(i))) continue;
    const Interval x = loose.interval(i);
    const bool anything = loose.is_whole()
                              ? loose.wholes()[i].lo == min_of(dtype) && loose.wholes()[i].hi == max_of(dtype)
                              : !x.is_finite();
    if (anything || ((x.hi - x.lo) / 2 > tight && actual.real(i) != x.lo && actual.real(i) != x.hi)) return false;
  }
  return true;
}

}  // namespace detail

/// "consistent with TF32 operands", or nothing. A shrunk case has so few values that several contracts may fit, so one
/// that also explains `unshrunk` is preferred.
inline std::string diagnose(const Result& fault, const OpTable& ops, const Result& unshrunk = {}) {
  if (!fault.exhibit) return "";
  std::string diagnosis;
  for (const detail::Hypothesis& hypothesis : detail::hypotheses) {
    if (!detail::explains(hypothesis, *fault.exhibit, ops)) continue;
    const bool confirmed = !unshrunk.exhibit || detail::explains(hypothesis, *unshrunk.exhibit, ops);
    if (confirmed || diagnosis.empty()) diagnosis = fmt::format("consistent with {}", hypothesis.text);
    if (confirmed) break;
  }
  return diagnosis;
}

}  // namespace ulphound
