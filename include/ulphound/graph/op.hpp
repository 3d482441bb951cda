// An op as a value, and the table of ops. The generator, the shrinker and the oracle know ops only through this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ulphound/core/contract.hpp"
#include "ulphound/graph/operands.hpp"
#include "ulphound/graph/probe.hpp"
#include "ulphound/graph/proposal.hpp"

namespace ulphound {

struct Bound;
class Evaluation;
class Expr;
struct Backward;
struct Expansion;

struct Arity {
  std::size_t min = 1;
  std::size_t max = 1;
};

/// How the size of a result, and of its uncertainty, follows from the operands'. It steers the choice of data,
/// and widens no bound.
enum class Growth : std::uint8_t {
  selects,
  adds,
  averages,
  multiplies,
  divides,
  exponential,
  squashes,
  gates,  ///< Passes what is positive, and all but shuts out the rest.
  normalises,
  rounds,        ///< Keeps the size, in jumps.
  decides,       ///< Gives a truth value or an index.
  compounds,     ///< Multiplies its terms together.
  standardises,  ///< Divides by a deviation.
  compresses,    ///< Takes a root or a logarithm.
  quantises,     ///< Gives 8-bit integers, or their products.
};

/// Whether an elementwise op is a step of a sum or of a product that may be reassociated: see Contract::regroups.
enum class Chain : std::uint8_t { none, sum, product };

/// Facts about an op that the generator, the shrinker and the oracle go by, so that none of them names an op.
struct Traits {
  /// Ops of one kind take the same operands and are likely to share a kernel. The table lists the plainest first.
  std::string_view kind;
  /// How often the generator draws the op; a convolution has 300.
  int weight = 1;
  Growth growth = Growth::selects;
  /// Libraries fuse such an op into the one before it.
  bool elementwise = false;
  /// The op converts to its result's dtype, as `cast` does. A case must state that dtype, and even a hidden result is
  /// rounded to it.
  bool converts = false;
  /// Storing the result in another dtype than the default makes no sense.
  bool keeps_dtype = false;
  /// The tensor that a library may want packed as weights is the op's result, and not its second operand.
  bool gives_weights = false;
  /// It only rearranges elements, so a graph optimiser may fold it into the op that follows.
  bool moves = false;
  /// Each column of its result depends on that column of its second operand, and on no other. The oracle can then bound
  /// a few columns at a time.
  bool by_columns = false;
  /// It adds up the exponentials of a line of its first operand, as a softmax does.
  bool sums_exponentials = false;
  Chain chain = Chain::none;

  /// It multiplies across elements, as a convolution or a matmul does.
  constexpr bool is_product() const { return growth == Growth::multiplies && !elementwise; }
};

struct Op {
  std::string name;
  std::string spec;
  Arity arity;
  Traits traits;
  std::vector<AttributeSpec> attributes;

  /// The types of the results, with their default dtypes. A node may name only the first few.
  /// It throws InputError, and is the only definition of validity.
  std::function<std::vector<Type>(const Attributes&, Operands&)> infer{};
  std::function<std::optional<Proposal>(Draw&)> propose{};
  /// Bounds on the results before they are stored.
  std::vector<Bound> (*reference)(const Attributes&, const Evaluation&) = nullptr;
  /// Optional: the same node in plainer attributes, such as pads for auto_pad.
  Attributes (*respell)(const Attributes&, const Operands&) = nullptr;

  /// In place of `reference`: the op written with others, giving as many results as the node names.
  std::function<std::vector<Expr>(const Attributes&, const Expansion&)> expand{};
  /// The gradient for one operand, written with other ops. A composite op without one is expanded first.
  Expr (*gradient)(const Attributes&, const Backward&) = nullptr;

  /// For an op that may be a view: the strides that read its result from its operand's memory. Nothing, if none do.
  std::optional<Ints> (*restride)(const Attributes&, const Shape& from, const Ints& strides, const Shape& to) = nullptr;
  /// If the slices along `axis` of the result are computed independently: the matching axis of each operand, or
  /// `omitted` for an operand that all slices share. The oracle can then judge a large result a region at a time.
  std::optional<Ints> (*axes_along)(const Attributes&, const Operands&, Index axis) = nullptr;
  /// For a composite op whose spec allows more rounding than its expansion shows: a looser contract for the expansion.
  std::function<Contract(const Attributes&, Contract, const Operands&)> loosen{};
  /// Optional: the op's own probe data, in place of what graph/probe_data.hpp picks by the op's traits.
  std::function<std::vector<Probe>(const Attributes&, Operands&)> probes{};
  /// Optional: the op as people write it out with simpler ops, in a form that graph optimisers look for. It returns an
  /// empty Expr if the node has no such form.
  Expr (*longhand)(const Attributes&, const Expansion&, Random&) = nullptr;

  std::string definition{};     ///< Of an op that is defined as text: see io/definitions.hpp.
  bool is_from_worker = false;  ///< A worker defines it, so a case file's older definition does not count.

  const AttributeSpec* attribute(std::string_view wanted) const {
    const auto found = std::ranges::find(attributes, wanted, &AttributeSpec::name);
    return found == attributes.end() ? nullptr : &*found;
  }
};

class OpTable {
 public:
  OpTable() = default;
  explicit OpTable(std::vector<Op> ops) {
    for (Op& op : ops) add(std::move(op));
  }

  void add(Op op) {
    require(find(op.name) == nullptr && !is_leaf_op(op.name), "there is already an op named '{}'", op.name);
    by_name_[op.name] = ops_.size();
    ops_.push_back(std::move(op));
  }

  /// A user's own op takes the place of a built-in one of the same name, which a later release may have added.
  void replace(Op op) {
    if (find(op.name) == nullptr) return add(std::move(op));
    ops_[by_name_.at(op.name)] = std::move(op);
  }

  const Op* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : &ops_[found->second];
  }

  const Op& at(std::string_view name) const {
    if (const Op* op = find(name)) return *op;
    std::vector<std::string> names{"input", "constant", "param"};
    for (const Op& op : ops_) names.push_back(op.name);
    throw InputError(unknown_name("op", name, names));
  }

  /// The ops of the same kind that come before `op` in the table. The shrinker tries them in its place.
  std::vector<const Op*> plainer_than(const Op& op) const {
    std::vector<const Op*> plainer;
    for (const Op& other : ops_) {
      if (other.name == op.name) break;
      if (other.traits.kind == op.traits.kind) plainer.push_back(&other);
    }
    return plainer;
  }

  auto begin() const { return ops_.begin(); }
  auto end() const { return ops_.end(); }

 private:
  std::vector<Op> ops_;
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name.
  };
  std::unordered_map<std::string, std::size_t, NameHash, std::equal_to<>> by_name_;
};

}  // namespace ulphound
