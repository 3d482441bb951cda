// Grows a graph one node at a time. A node that is invalid, too costly or too uncertain is taken back.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/generate/data.hpp"
#include "ulphound/generate/estimate.hpp"
#include "ulphound/generate/ladder.hpp"
#include "ulphound/generate/patterns.hpp"
#include "ulphound/graph/infer.hpp"

namespace ulphound::detail {

class Grower {
 public:
  Grower(const OpTable& ops, const Menu& menu, DTypeSet dtypes, Draw& draw)
      : ops_(ops),
        menu_(menu),
        dtypes_(dtypes),
        draw_(draw),
        random_(draw.random),
        data_(draw),
        theme_(draw_theme(draw, computing_dtypes())),
        hiding_(draw.uses("fused operands", 0) ? 1 : draw.random.pick({0.3, 0.75, 1.0, 1.0})) {}

  Graph grow(Index nodes) {
    for (Index grown = 0; grown < nodes; ++grown) {
      choosy_ = true;
      for (int attempt = 0; !try_node(attempt < 24 ? draw_subject() : omitted); ++attempt) {
        // The case's themes may suit none of the few ops in scope. In the end, any valid node is better than none.
        if (attempt % 64 == 63) {
          data_ = DataPlan(draw_);
          theme_ = draw_dtype(random_, computing_dtypes());
          if (draw_.focus() == Focus::large) draw_.change_features();
          draw_.make_room(std::min<Index>(4 * draw_.budget(), 1024));  // For a row of quantised weights.
        }
        choosy_ = attempt < 512;
        require(attempt < 4096, "no valid node can be drawn from these ops and dtypes");
      }
    }
    for (ValueId id = 0; id < std::ssize(facts_); ++id) {
      if (!facts_[id].leaf && (facts_[id].exposed || !facts_[id].read)) graph_.outputs.push_back(id);
    }
    return std::move(graph_);
  }

 private:
  struct Facts {
    Estimate computed;
    bool leaf = false;
    bool converted = false;
    bool exposed = false;
    bool read = false;
    bool indices = false;  ///< Indices say nothing of a result's size, and no other node may reuse them.
  };

  DTypeSet computing_dtypes() const {
    return (dtypes_ - storage_dtypes).empty() ? DTypeSet{f32} : dtypes_ - storage_dtypes;
  }

  /// Models run in 16 bits at least as often as in 32.
  static DType draw_theme(Draw& draw, DTypeSet dtypes) {
    const DTypeSet halves = dtypes & DTypeSet{f16, bf16};
    if (draw.focus() == Focus::large && !halves.empty() && draw.random.chance(0.4))
      return draw_dtype(draw.random, halves);
    return draw_dtype(draw.random, draw.focus() == Focus::training ? dtypes & real_dtypes : dtypes);
  }

  /// The value that the next node will read, or `omitted` for a fresh start. Mostly the newest result, which makes
  /// chains.
  ValueId draw_subject() {
    const Index count = std::ssize(facts_);
    if (count == 0 || random_.chance(0.04)) return omitted;
    const ValueId id = random_.chance(0.85) ? graph_.nodes.back().result() : random_.between(0, count - 1);
    // A long chain of single numbers tests little, and any one of them may cancel.
    const bool stalls = graph_.type(id).count() < 4 && graph_.op_count() > 2 && random_.chance(0.8);
    return facts_[id].indices || stalls ? omitted : id;
  }

  const Op* maker_of(ValueId id) const {
    return id == omitted || facts_[id].leaf ? nullptr : &ops_.at(graph_.nodes[graph_.producer(id)].op);
  }

  bool try_node(ValueId subject) {
    const std::size_t values = graph_.values.size();
    const std::size_t nodes = graph_.nodes.size();
    try {
      if (add_node(draw_entry(menu_, draw_, maker_of(subject), subject != omitted), subject)) return true;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): `infer` refused the proposal, so draw another.
    }
    graph_.values.resize(values);
    graph_.nodes.resize(nodes);
    facts_.resize(values);
    return false;
  }

  bool add_node(const MenuEntry& entry, ValueId subject) {
    const Op& op = *entry.op;
    if (entry.by_expansion && !choosy_ && menu_.has_kernels() && menu_.entries.size() > 16) return false;
    draw_.subject = subject == omitted ? std::nullopt : std::optional(graph_.shape(subject));
    if (subject == omitted && choosy_ && draw_.uses("images", 0) && random_.chance(0.9)) draw_.subject = draw_.images();
    std::optional<Proposal> proposal = op.propose(draw_);
    if (!proposal) return false;
    const ValueId first_new = std::ssize(graph_.values);
    DTypeChoice choice(entry);
    Node node{op.name, std::vector<ValueId>(proposal->operands.size(), omitted), {}, proposal->attributes, {}};
    if (!add_operands(*proposal, subject, choice, node)) return false;

    Inferred inferred = infer_node(graph_, node, ops_);
    if (draw_.focus() == Focus::large && !is_on_its_rung(cost_of(graph_, node, op, inferred), inferred)) return false;
    if (draw_.focus() == Focus::long_axis && choosy_ && cost_of(graph_, node, op, inferred) > most_thin_cost)
      return false;
    const auto is_too_high = [&](const Shape& shape) { return std::ssize(shape) > menu_.highest_rank; };
    if (choosy_ && (is_too_high(inferred.types[0].shape) || std::ranges::any_of(proposal->operands, is_too_high)))
      return false;
    if (choosy_ && inferred.types.back().count() > 8 * draw_.budget()) return false;
    inferred.types.resize(proposal->results);
    const auto is_own_leaf = [&](ValueId id) { return id >= first_new && std::ranges::count(node.operands, id) == 1; };
    if (inferred.types[0].count() > 4 * draw_.budget() ||
        (inferred.indexing && is_block(graph_.type(node.operands[inferred.indexing->slot]).dtype)) ||
        inferred.work() > 96.0 * static_cast<double>(draw_.budget()) || !suits_focus(inferred) ||
        (inferred.indexing && !is_own_leaf(node.operands[inferred.indexing->slot]))) {
      return false;
    }
    fill_new_leaves(node, first_new, *proposal, inferred);
    if (proposal->refine != nullptr) proposal->refine(graph_, node);

    const std::optional<DType> dtype = draw_result(op, inferred.types[0].dtype, choice.for_result());
    if (!dtype) return false;
    inferred.types[0].dtype = *dtype;
    if (entry.by_expansion && choosy_ && !is_covered(node, inferred.types)) return false;
    for (const bool expose : {false, true}) {
      if (!expose && !random_.chance(hiding_)) continue;
      const Estimate estimate = estimate_of(op.traits.growth, operand_estimates(node, expose), inferred.terms);
      if (choosy_ && !is_judgeable(node, op, estimate, *dtype)) continue;
      commit(std::move(node), inferred.types, {estimate, false, op.traits.converts}, expose);
      return true;
    }
    return false;
  }

  /// The subject's slot goes first, so that the other dtypes suit it.
  bool add_operands(const Proposal& proposal, ValueId subject, DTypeChoice& choice, Node& node) {
    Ints slots = first_integers(std::ssize(proposal.operands));
    std::swap(slots[0], slots[proposal.subject]);
    DType usual = theme_;
    for (const Index slot : slots) {
      const Shape& shape = proposal.operands[slot];
      if (contains(proposal.omitted_slots, static_cast<std::size_t>(slot))) continue;
      const Requirement requirement = proposal.requirement(slot);
      DTypeSet allowed = allowed_dtypes(requirement, choice.for_operand(slot) - unfit_for(shape), node);
      if (allowed.empty() || element_count(shape) > 16 * draw_.budget()) return false;
      ValueId id = slot == slots[0] ? subject : requirement.fill ? omitted : draw_reused(shape, allowed, node);
      if (id != omitted && (requirement.fill || (requirement.positive && !facts_[id].computed.positive))) return false;
      if (const DTypeSet formats =
              id == omitted ? formats_for(requirement, choice.for_operand(slot), shape) : DTypeSet();
          !formats.empty()) {
        id = add_leaf({draw_dtype(random_, formats), shape});
        allowed = formats;
      } else if (id == omitted) {
        const bool keep = allowed.has(usual) && (slot == slots[0] || !draw_.now("mixed dtypes", 0.3, 0.5));
        id = add_leaf({keep ? usual : draw_dtype(random_, allowed), shape});
      }
      if (!allowed.has(graph_.type(id).dtype)) return false;
      if (slot == slots[0]) usual = partner_of(read_as(graph_.type(id).dtype), ops_.at(node.op).traits);
      choice.fix(slot, graph_.type(id).dtype);
      node.operands[slot] = id;
    }
    while (node.operands.back() == omitted) node.operands.pop_back();
    return true;
  }

  /// The block formats that a shape cannot be stored in.
  static DTypeSet unfit_for(const Shape& shape) {
    DTypeSet unfit = DTypeSet::blocks();
    for (const DType dtype : DTypeSet::blocks().members()) {
      if (!shape.empty() && shape.back() % packing_of(dtype) == 0) unfit = unfit - DTypeSet{dtype};
    }
    return unfit;
  }

  /// Now and then, the block formats that may stand in for a new leaf of f32. They keep only the rough size of its
  /// data.
  DTypeSet formats_for(const Requirement& requirement, DTypeSet supported, const Shape& shape) {
    const DTypeSet formats = supported & dtypes_ & DTypeSet::blocks();
    const bool is_free = requirement.dtypes.has(f32) && !requirement.positive &&
                         (!requirement.fill || requirement.fill->kind == Fill::Kind::normal);
    if (formats.empty() || !is_free || draw_.focus() == Focus::training || !draw_.now("blocks", 0.3)) return {};
    // Few rows are long enough for the longest blocks, so those that are mostly get them.
    const DTypeSet fitting = formats - unfit_for(shape);
    const DTypeSet longest = fitting & unfit_for({128});
    return !longest.empty() && random_.chance(0.6) ? longest : fitting;
  }

  /// Quantised networks multiply bytes of either sign, most often u8 by i8. Other operands mostly agree.
  DType partner_of(DType dtype, const Traits& traits) {
    if (!traits.is_product() || !is_byte(dtype) || !random_.chance(0.5)) return dtype;
    return dtype == u8 ? i8 : u8;
  }

  /// Whether a node's cost suits a large case's budget, of which the first node must take a good part. An op that
  /// combines no terms gets a quarter: it shows little until it outgrows a launch grid, which takes the highest rung.
  bool is_on_its_rung(double cost, const Inferred& inferred) const {
    const bool is_highest = draw_.budget() >= rungs.front().budget;
    const double budget = static_cast<double>(draw_.budget()) / (inferred.terms > 1 || is_highest ? 1 : 4);
    return cost <= budget && (cost > budget / (is_highest ? 3 : 4) || !choosy_ || graph_.op_count() > 0);
  }

  /// Whether the oracle is likely to reach a verdict on the node. Two kinds may have wide bounds. A large node that
  /// turns out `inconclusive` runs again on probe data. An elementwise node on its whole domain has some undecided
  /// elements, and the others are judged all the same.
  bool is_judgeable(const Node& node, const Op& op, const Estimate& estimate, DType dtype) const {
    if (draw_.focus() == Focus::whole_domain && op.traits.elementwise && is_float(dtype)) return true;
    const bool has_probes = draw_.focus() == Focus::large && graph_.op_count() == 0 && std::isfinite(estimate.noise);
    return (estimate.is_clear() || has_probes) && fits(estimate, dtype) && !overflows(node, estimate, dtype);
  }

  /// In a long-axis case, prefers a first node that sums along the long axis, and refuses one that has no long tensor.
  bool suits_focus(const Inferred& inferred) {
    if (draw_.focus() != Focus::long_axis || !choosy_ || graph_.op_count() > 0 || inferred.terms >= 1024) return true;
    const auto is_long = [](const Value& value) { return value.type.count() >= 1024; };
    return std::ranges::any_of(graph_.values, is_long) && random_.chance(inferred.terms > 1 ? 0.7 : 0.5);
  }

  DTypeSet allowed_dtypes(const Requirement& requirement, DTypeSet supported, const Node& node) const {
    if (requirement.typed_like && node.has_operand(*requirement.typed_like)) {
      return supported & DTypeSet{read_as(graph_.type(node.operands[*requirement.typed_like]).dtype)};
    }
    const DTypeSet allowed = supported & requirement.dtypes;
    if (!(allowed & dtypes_).empty()) return allowed & dtypes_;
    if ((requirement.dtypes - auxiliary_dtypes).empty()) return allowed;
    return choosy_ ? DTypeSet{} : (supported & dtypes_) - storage_dtypes;
  }

  bool is_covered(Node node, const std::vector<Type>& results) const {
    Graph alone;
    for (ValueId& id : node.operands)
      id = id == omitted ? omitted : alone.add_leaf(graph_.values[id], Fill{Fill::Kind::index});
    for (const Type& type : results) node.results.push_back(alone.add_value({{}, type, {}}));
    alone.nodes.push_back(std::move(node));
    return menu_.covers(alone, ops_);
  }

  /// An existing value for an operand, or `omitted`. One node never reads a computed value twice: interval arithmetic
  /// treats the two as independent, so the bound on x - x would be wide.
  ValueId draw_reused(const Shape& shape, DTypeSet allowed, const Node& node) {
    if (!draw_.now("shared values", 0.4, 0.5)) return omitted;
    Ints fitting;
    for (ValueId id = 0; id < std::ssize(facts_); ++id) {
      if (facts_[id].indices || (!facts_[id].leaf && contains(node.operands, id))) continue;
      if (graph_.shape(id) == shape && allowed.has(graph_.type(id).dtype)) fitting.push_back(id);
    }
    return fitting.empty() ? omitted : random_.pick(fitting);
  }

  ValueId add_leaf(Type type) {
    check_shape(type.shape);
    facts_.push_back({{}, true});
    return graph_.add_leaf({{}, std::move(type), {}}, Fill{}, draw_.now("constants", 0.2) ? "constant" : "input");
  }

  void fill_new_leaves(const Node& node, ValueId first_new, const Proposal& proposal, const Inferred& inferred) {
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      const ValueId id = node.operands[slot];
      if (id < first_new) continue;
      const LeafUse use = use_of(graph_, node, slot, ops_, inferred, proposal.requirement(slot));
      const Fill fill = data_.draw_fill(draw_, use);
      graph_.nodes[graph_.producer(id)].data = fill;
      facts_[id].computed = estimate_of(fill, use.dtype);
      facts_[id].indices = use.indexing.has_value();
    }
  }

  /// The default dtype may lie outside the scope, as i32 does for a product of 8-bit integers.
  std::optional<DType> draw_result(const Op& op, DType usual, DTypeSet supported) {
    if (op.traits.keeps_dtype) return supported.has(usual) ? std::optional(usual) : std::nullopt;
    const DTypeSet storage = op.traits.converts ? DTypeSet::blocks() | DTypeSet{f8e8m0} : storage_dtypes;
    const DTypeSet others =
        (supported & dtypes_) - storage - (op.traits.converts ? DTypeSet{usual} : DTypeSet{boolean});
    // Integer kernels mostly store a result in some other dtype than the one that they compute in.
    const bool departs =
        op.traits.converts || (usual == i32 ? random_.chance(0.6) : draw_.now("mixed results", 0.25, 0.5));
    if (supported.has(usual) && (!departs || others.empty())) return usual;
    return others.empty() ? std::nullopt : std::optional(draw_dtype(random_, others));
  }

  std::vector<Estimate> operand_estimates(const Node& node, bool expose) const {
    std::vector<Estimate> estimates;
    for (const ValueId id : node.operands) {
      if (id == omitted || facts_[id].indices) continue;
      const Facts& facts = facts_[id];
      const DType dtype = graph_.type(id).dtype;
      estimates.push_back(facts.leaf ? facts.computed
                                     : once_stored(facts.computed, dtype, expose || facts.exposed, facts.converted));
    }
    return estimates;
  }

  /// Integer arithmetic that wraps or saturates is well defined, but a float that is out of range may not be.
  bool overflows(const Node& node, const Estimate& estimate, DType dtype) const {
    const bool exact = has_only_integers(graph_, node) && estimate.integral;
    if (is_float(dtype) || dtype == boolean) return has_only_integers(graph_, node) && estimate.size > 0x1p62;
    return !exact && !draw_.uses("floats out of range", 0.02) && leaves_range(estimate, dtype);
  }

  void commit(Node node, const std::vector<Type>& types, const Facts& facts, bool expose) {
    for (const ValueId id : node.operands) {
      if (id == omitted) continue;
      facts_[id].read = true;
      facts_[id].exposed = facts_[id].exposed || expose;
    }
    for (const Type& type : types) {
      node.results.push_back(graph_.add_value({{}, type, {}}));
      facts_.push_back(facts);
    }
    graph_.nodes.push_back(std::move(node));
  }

  const OpTable& ops_;
  const Menu& menu_;
  DTypeSet dtypes_;
  Draw& draw_;
  Random& random_;
  DataPlan data_;
  DType theme_;
  double hiding_;  ///< How often a value that could stay hidden does.
  bool choosy_ = true;
  Graph graph_;
  std::vector<Facts> facts_;
};

}  // namespace ulphound::detail
