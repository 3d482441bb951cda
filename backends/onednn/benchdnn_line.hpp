// The flags that benchdnn's drivers share: dtypes, layouts, shapes and attributes.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "memory.hpp"
#include "spelling.hpp"

namespace ulphound::onednn::benchdnn {

inline std::string joined(const std::vector<std::string>& parts, std::string_view separator = ":") {
  return fmt::format("{}", fmt::join(parts, separator));
}

inline std::string dims_text(const Ints& dims) { return fmt::format("{}", fmt::join(dims, "x")); }

inline std::string dtypes_text(const Descs& tensors) {
  std::vector<std::string> names;
  for (const Desc& tensor : tensors) names.push_back(dtype_name(tensor));
  return joined(names);
}

/// The first format tag that all these tensors have exactly. Tensors whose format is `any` are ignored.
inline std::optional<std::string> common_tag(Descs tensors) {
  std::erase_if(tensors, is_any);
  if (tensors.empty()) return "any";
  for (int number = dnnl_a; number < dnnl_format_tag_last; ++number) {
    const auto has_it = [&](const Desc& tensor) {
      const Desc tagged(shape_of(tensor), data_type_of(tensor), static_cast<dnnl::memory::format_tag>(number), true);
      return is_identical(tagged, tensor);
    };
    if (std::ranges::all_of(tensors, has_it)) return dnnl_fmt_tag2str(static_cast<dnnl_format_tag_t>(number));
  }
  return std::nullopt;
}

/// For tensors that a driver gives one flag. It states the layout of one, and the library makes the others alike.
inline std::string tag_of(const Descs& tensors) {
  const std::optional<std::string> tag = common_tag(tensors);
  require(tag.has_value(), "{}",
          tensors.size() == 1 ? "a layout has no format tag, and the driver takes no strides for it"
                              : "the driver gives these tensors one format tag, and the case does not");
  return *tag;
}

inline std::string dtype_of(const Descs& tensors) {
  const auto is_alike = [&](const Desc& tensor) { return data_type_of(tensor) == data_type_of(tensors.front()); };
  require(std::ranges::all_of(tensors, is_alike), "the driver gives these tensors one dtype, and the case does not");
  return dtype_name(tensors.front());
}

/// For a driver that takes --strides: each tensor's tag or else its strides, with the other left empty.
struct Layouts {
  std::vector<std::string> tags;
  std::vector<std::string> strides;

  explicit Layouts(const Descs& tensors) {
    for (const Desc& tensor : tensors) {
      const std::optional<std::string> tag = common_tag({tensor});
      tags.push_back(tag.value_or(""));
      strides.push_back(tag ? "" : strides_text(tensor));
    }
  }

  /// A tensor that has strides must keep the default of its tag's flag.
  std::string flags(const std::vector<std::string>& names) const {
    std::string text;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!names[i].empty() && !tags[i].empty()) text += fmt::format("--{}={} ", names[i], tags[i]);
    }
    return contains(tags, "") ? fmt::format("{}--strides={} ", text, joined(strides)) : text;
  }

 private:
  static std::string strides_text(const Desc& tensor) {
    const Placing placing = placing_of(tensor);
    require(placing.blocks.empty() && placing.offset == 0, "a layout has neither a format tag nor plain strides");
    require(!overlaps_itself(shape_of(tensor), Layout::strided(placing.strides)),
            "benchdnn gives each element a value of its own, and some here share an address");
    return dims_text(placing.strides);
  }
};

/// "ih5iw7" for a prefix of "i".
inline std::string spatial(std::string_view prefix, const Ints& numbers, Index rank) {
  require(rank >= 0 && rank <= 3, "the driver takes at most 3 spatial axes");
  std::string text;
  for (Index axis = 0; axis < rank; ++axis) {
    const Index number = numbers[numbers.size() - rank + axis];
    require(number >= 0, "the driver takes no negative padding");
    text += fmt::format("{}{}{}", prefix, "dhw"[3 - rank + axis], number);
  }
  return text;
}

inline std::string post_op_text(const PostOp& op) {
  if (op.is_sum()) return "sum";
  const std::string name = name_of(op.function.kind);
  if (!op.is_binary()) return fmt::format("{}:{}:{}", name, op.function.alpha, op.function.beta);
  const auto mask_and_tag = [](const Desc& operand, char between) {
    const Ints shape = shape_of(operand);
    int mask = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) mask |= shape[axis] == 1 ? 0 : 1 << axis;
    return fmt::format("{}{}{}", mask, between, tag_of({operand}));
  };
  if (op.condition.is_zero())
    return fmt::format("{}:{}:{}", name, dtype_name(op.operand), mask_and_tag(op.operand, ':'));
  return fmt::format("{}:{}.{}:{}", name, dtype_name(op.operand), mask_and_tag(op.operand, '.'),
                     mask_and_tag(op.condition, '.'));
}

/// benchdnn demands a value for a common scale or zero point, and any value will do.
inline std::string mask_text(const Mask& mask) {
  const char* tensor = mask.argument == DNNL_ARG_SRC ? "src" : mask.argument == DNNL_ARG_DST ? "dst" : "wei";
  const std::string dtype = mask.grouping ? ":" + dtype_name(mask.grouping->dtype) : "";
  if (mask.axes == 0) return fmt::format("{}:common:2{}", tensor, dtype);
  if (mask.grouping) {
    const Ints& groups = mask.grouping->groups;
    return fmt::format("{}:{}{}{}", tensor, mask.axes, dtype, groups.empty() ? "" : ":" + dims_text(groups));
  }
  for (const auto& [axes, policy] : {std::pair{1, "0"}, {2, "1"}, {3, "01"}, {4, "2"}, {8, "3"}}) {
    const bool is_documented = mask.factor != DNNL_ARG_ATTR_ZERO_POINTS || axes == 2;
    if (axes == mask.axes && is_documented) return fmt::format("{}:per_dim_{}", tensor, policy);
  }
  reject("benchdnn has no policy for scales or zero points with a mask of {}", mask.axes);
}

inline std::string attribute_flags(const Attr& attributes) {
  std::vector<std::string> scales;
  std::vector<std::string> zero_points;
  std::vector<std::string> post_ops;
  for (const Mask& mask : attributes.masks)
    (mask.factor == DNNL_ARG_ATTR_ZERO_POINTS ? zero_points : scales).push_back(mask_text(mask));
  for (const PostOp& op : attributes.post_ops) post_ops.push_back(post_op_text(op));
  std::string text = attributes.get_scratchpad_mode() == dnnl::scratchpad_mode::user ? "--attr-scratchpad=user " : "";
  if (!attributes.integer_math.empty()) text += fmt::format("--attr-fpmath={}:true ", attributes.integer_math);
  for (const auto& [name, parts] :
       {std::pair{"scales", scales}, {"zero-points", zero_points}, {"post-ops", post_ops}}) {
    if (!parts.empty()) text += fmt::format("--attr-{}={} ", name, joined(parts, "+"));
  }
  return text;
}

}  // namespace ulphound::onednn::benchdnn
