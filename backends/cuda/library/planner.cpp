// Merging axes, choosing types and kernels, and putting a kernel's text together.
#include "planner.hpp"

#include <cmath>
#include <utility>

#include "runtime/toolchain.hpp"

namespace ulphound::cuda::library {

Axes::Axes(const Shape& extents, const std::vector<Ints>& tensors) : strides(tensors.size()) {
  shape.count = static_cast<int>(element_count(extents));
  for (Index axis = std::ssize(extents); axis-- > 0 && shape.count > 0;) {
    if (extents[axis] == 1) continue;
    const int last = shape.rank - 1;
    bool continues = last >= 0;
    for (std::size_t t = 0; continues && t < tensors.size(); ++t)
      continues = tensors[t][axis] == Index{strides[t].at[last]} * shape.extent.at[last];
    if (continues) {
      shape.extent.at[last] *= static_cast<int>(extents[axis]);
      continue;
    }
    for (std::size_t t = 0; t < tensors.size(); ++t) strides[t].at[shape.rank] = static_cast<int>(tensors[t][axis]);
    shape.extent.at[shape.rank++] = static_cast<int>(extents[axis]);
  }
}

Ints broadcast_strides(const TensorView& view, Index rank) {
  Ints strides(rank - view.type.rank(), 0);
  for (Index axis = 0; axis < view.type.rank(); ++axis)
    strides.push_back(view.type.shape[axis] == 1 ? 0 : view.layout.strides[axis]);
  return strides;
}

DType real_for(const std::vector<DType>& operands) { return std::ranges::count(operands, f64) > 0 ? f64 : f32; }
DType number_for(const std::vector<DType>& operands) {
  return std::ranges::any_of(operands, is_float) ? real_for(operands) : i64;
}

Argument extreme(DType stored, DType number, bool least) {
  if (number == i64) return {"long long", least ? min_of(stored) : max_of(stored)};
  const double infinite = least ? -HUGE_VAL : HUGE_VAL;
  return number == f64 ? Argument(infinite) : Argument(static_cast<float>(infinite));
}

std::vector<DType> Planner::operand_dtypes() const {
  std::vector<DType> dtypes;
  for (const ValueId id : node().operands) {
    if (id != omitted) dtypes.push_back(graph().type(id).dtype);
  }
  return dtypes;
}

TensorView Planner::operand(std::size_t slot) const {
  return node().has_operand(slot) ? plan_.tensor(node().operands[slot]) : TensorView{};
}

TensorView Planner::result(std::size_t which) const {
  return which < node().results.size() ? plan_.tensor(node().results[which]) : TensorView{};
}

Variant Planner::choose(const std::vector<Variant>& variants, Step& step) const {
  const auto pinned = std::ranges::find(variants, plan_.run().option(kernel_option), &Variant::name);
  const Variant& chosen = pinned == variants.end() ? variants.front() : *pinned;
  step.kernel = chosen.name;
  for (const Variant& variant : variants) {
    if (&variant != &chosen) step.alternatives.push_back(variant.name);
  }
  return chosen;
}

std::vector<Variant> Planner::teams(Index rows, Index length) {
  std::vector<Variant> all{{"thread", 1}, {"warp", 32}, {"block", geometry::block_size}};
  std::swap(all[0], all[length < 16 ? 0 : length < 512 ? 1 : 2]);
  // A team that is mostly idle is worth a try only on a few rows.
  all.erase(std::remove_if(all.begin() + 1, all.end(),
                           [&](const Variant& each) { return rows * (each.team - length) > 1024; }),
            all.end());
  return all;
}

Grid Planner::grid_of(const Variant& variant, Index rows) {
  return Grid::covering(rows * variant.team, geometry::block_size);
}

void Planner::launch(Step step, std::initializer_list<std::string_view> files, const std::string& function,
                     const Grid& grid, std::vector<Argument> arguments, const std::string& generated) const {
  if (element_count(grid.blocks) == 0) return;
  const auto is_sixteen = [](std::string_view text) {
    return text.find("__half") != std::string::npos || text.find("__nv_bfloat16") != std::string::npos;
  };
  std::vector<std::string_view> all{"geometry.hpp", "common.cuh"};
  if (is_sixteen(function) || is_sixteen(generated)) all.emplace_back("sixteen.cuh");
  all.insert(all.end(), files);
  plan_.add({std::move(step), sources_.of(all, generated), function, grid, std::move(arguments)});
}

std::shared_ptr<const Source> Sources::of(const std::vector<std::string_view>& files, const std::string& generated) {
  constexpr std::size_t most = 400;
  std::string key = fmt::format("{}\n{}", fmt::join(files, " "), generated);
  if (const auto known = made_.find(key); known != made_.end()) return known->second;
  if (made_.size() == most) made_.clear();
  Source source{generated.empty() ? std::string(files.back()) : "fused.cu", "", {}, true};
  for (const std::string_view file : files) source.text.append(detail::embedded(file)).append("\n");
  source.text += generated;
  if (fault_ != nullptr) source.text = fault_->planted_in(source.text);
  return made_[std::move(key)] = std::make_shared<const Source>(std::move(source));
}

}  // namespace ulphound::cuda::library
