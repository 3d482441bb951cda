// The library's descriptors, each with a record of how it was made. A program is written from these records, and so
// makes the very calls that the adapter made.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/core/shape.hpp"

namespace ulphound::onednn {

using dnnl::algorithm;

struct Call;

/// Where a memory descriptor came from, if its own dimensions and strides do not say it all.
struct Origin {
  std::shared_ptr<const Call> call{};  ///< The primitive that chose it,
  int argument = 0;                    ///< for this argument.
  std::string tag{};                   ///< Or its blocked format.
  /// Or the descriptor of which it is a view, and the member call that gives the view.
  std::shared_ptr<const struct Desc> parent{};
  std::string view{};
};

struct Desc : dnnl::memory::desc {
  using dnnl::memory::desc::desc;
  Desc() = default;
  Desc(const dnnl::memory::desc& made, Origin from) : dnnl::memory::desc(made), origin(std::move(from)) {}

  Origin origin;

  /// `made` is what `member_call` gave.
  Desc viewed(const dnnl::memory::desc& made, std::string member_call) const {
    return {made, {.parent = std::make_shared<const Desc>(*this), .view = std::move(member_call)}};
  }

  /// The primitive that chose the layout. Null if the adapter stated it.
  const Call* chooser() const { return origin.parent ? origin.parent->chooser() : origin.call.get(); }
};

using Descs = std::vector<Desc>;

/// An eltwise algorithm with its parameters.
struct Function {
  algorithm kind = algorithm::undef;
  float alpha = 0;
  float beta = 0;
};

/// A binary post-op has an operand, and a sum has no algorithm.
struct PostOp {
  Function function{};
  Desc operand{};
  Desc condition{};  ///< Of a select, which keeps the result so far where it holds.

  bool is_sum() const { return function.kind == algorithm::undef; }
  bool is_binary() const { return !operand.is_zero(); }
};

/// What scales or zero points have beyond a mask.
struct Grouping {
  Ints groups;  ///< How many neighbours share a number, along each of the last two axes. Empty for one each.
  dnnl::memory::data_type dtype = dnnl::memory::data_type::undef;
};

struct Mask {
  int factor = 0;  ///< DNNL_ARG_ATTR_SCALES or DNNL_ARG_ATTR_ZERO_POINTS.
  int argument = 0;
  int axes = 0;
  std::optional<Grouping> grouping{};
};

struct Attr : dnnl::primitive_attr {
  std::vector<PostOp> post_ops;
  std::vector<Mask> masks;
  std::string integer_math;  ///< The name of the fpmath mode in which integer weights become floats, if they do.
};

using Term = std::variant<Desc, Descs, Ints, Index, float, algorithm, dnnl::prop_kind, dnnl::normalization_flags>;

/// The making of one primitive descriptor.
struct Call {
  const std::type_info* primitive = nullptr;
  std::vector<Term> terms;  ///< The constructor's arguments, but for the engine, the hint and the attributes.
  Attr attributes;
  std::shared_ptr<const Call> hint{};
  std::string pin{};  ///< The implementation that `next_impl` was called for, if any.

  template <class Primitive>
  bool makes() const {
    return *primitive == typeid(Primitive);
  }
};

/// A primitive descriptor, with the call that made it.
template <class Base>
struct Recorded : Base {
  Recorded() = default;
  Recorded(Base made, std::shared_ptr<const Call> by) : Base(std::move(made)), call(std::move(by)) {}
  template <class Other>
  Recorded(const Recorded<Other>& other)  // NOLINT(*-explicit-*): it converts as its base does.
      : Base(static_cast<const Other&>(other)), call(other.call) {}

  std::shared_ptr<const Call> call;
};

using Described = Recorded<dnnl::primitive_desc>;
using AnyDescribed = Recorded<dnnl::primitive_desc_base>;

/// If set, it is told of each call before the library is, since the call may crash the process.
inline std::function<void(const Call&)> call_watcher;

template <class Primitive, class... Terms>
std::shared_ptr<const Call> record(const Attr& attributes, std::shared_ptr<const Call> hint, const Terms&... terms) {
  auto call = std::make_shared<const Call>(Call{&typeid(Primitive), {Term(terms)...}, attributes, std::move(hint)});
  if (call_watcher) call_watcher(*call);
  return call;
}

}  // namespace ulphound::onednn
