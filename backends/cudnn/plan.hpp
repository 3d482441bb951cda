// The launches that compute a case, and the buffers between them. Making a plan touches no device memory.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "library.hpp"

namespace ulphound::cudnn {

class Transcript;

struct Launch {
  Step step;
  std::vector<View> views;
  std::size_t workspace_size = 0;
  /// Takes the device address of each view, and of the workspace.
  std::function<void(const std::vector<void*>& addresses, void* workspace)> start;
  /// Writes the same into a program.
  std::function<void(Transcript&)> transcribe;
};

struct Scratch {
  std::string name;
  Type type;
  std::vector<double> contents{};  ///< Of a constant, in f32 or i32: each element, or one number for them all.

  std::size_t size() const { return type.count() * size_of(type.dtype); }
};

/// The way that a matmul goes.
enum class Products : std::uint8_t { cublaslt, cublaslt_tf32, cudnn };

struct Preferences {
  std::string kernel;  ///< Used wherever it is on offer.
  Products products = Products::cudnn;
  bool builds = true;  ///< If not, it is enough that some engine takes each graph.
};

/// A value, so that an attempt can be made on a copy.
class Plan {
 public:
  Plan(Library& library, const Graph& graph, Preferences preferences)
      : library_(&library),
        graph_(&graph),
        uses_(std::make_shared<const Uses>(graph)),
        preferences_(std::move(preferences)) {}

  Library& library() const { return *library_; }
  Target target() const { return library_->target(); }
  const Graph& graph() const { return *graph_; }
  const Uses& uses() const { return *uses_; }
  const Preferences& preferences() const { return preferences_; }
  const std::vector<Launch>& launches() const { return launches_; }
  const std::vector<Scratch>& scratch() const { return scratch_; }

  /// The launches that follow compute these nodes.
  void begin(Ints nodes) { nodes_ = std::move(nodes); }

  /// Whether a value is a leaf, or has its place.
  bool has(ValueId id) const { return graph().nodes[uses().producer(id)].is_leaf() || places_.contains(id); }
  View value(ValueId id) const;
  View operand(const Node& node, std::size_t slot) const { return value(node.operands[slot]); }

  /// Where a result goes: in its stated layout, or else packed with its axes in this order, outermost first.
  View place(ValueId id, const Ints& order);
  View temporary(std::string name, const Type& type, const Ints& order);
  /// A row-major buffer that is filled before the first launch.
  View constant(std::string name, const Type& type, std::vector<double> contents);

  /// Chooses an engine, and adds its launch.
  void launch(const Computation& computation, bool is_helper = false);
  /// Adds the launch of one of `kernels`. Its step is filled in here.
  void add(Launch launch, const std::vector<std::string>& kernels, const Notes& notes, Work work);

  /// Makes one attempt and, if that is refused, the other as if it had never been made.
  void either(const std::function<void()>& first, const std::function<void()>& second);

 private:
  View stated(ValueId id) const;

  Library* library_;
  const Graph* graph_;
  std::shared_ptr<const Uses> uses_;
  Preferences preferences_;
  Ints nodes_;
  std::map<ValueId, View> places_;
  std::vector<Scratch> scratch_;
  std::vector<Launch> launches_;
};

}  // namespace ulphound::cudnn
