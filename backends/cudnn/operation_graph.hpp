// One operation graph under construction by NVIDIA's front end, whose slow headers stay behind this class.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "computation.hpp"
#include "ulphound/ops/window.hpp"

namespace cudnn_frontend::graph {
class Tensor_attributes;  // NOLINT(readability-identifier-naming): NVIDIA's name.
}

namespace ulphound::cudnn {

/// A tensor of a graph. An operation's result must be given to `store` or to `keep`.
using GraphTensor = std::shared_ptr<cudnn_frontend::graph::Tensor_attributes>;

/// Which tensor of a convolution is computed from the other two.
enum class Direction : std::uint8_t { to_output, to_input, to_weights };

struct Function {
  cudnnPointwiseMode_t mode = CUDNN_POINTWISE_IDENTITY;
  std::optional<double> parameter{};  ///< The slope of a relu, the alpha of an elu or the beta of a swish.
};

/// y, the mean and the inverse deviation; or dx, dscale and dbias. What the operation does not give is null.
struct NormResults {
  GraphTensor data;
  GraphTensor first;
  GraphTensor second;
};

/// All of an attention but q, k and v. Any of the tensors may be null.
struct AttentionForm {
  double scale = 1;
  double softcap = 0;
  bool is_causal = false;
  Index window = 0;
  GraphTensor bias{};
  /// With these, a sequence's queries are its last tokens. Without them they are its first.
  GraphTensor q_lengths{};
  GraphTensor k_lengths{};
  /// The page tables.
  GraphTensor k_pages{};
  GraphTensor v_pages{};
};

class OperationGraph {
 public:
  /// `primitive` names the graph in steps and messages. An `operand` of f64 makes it compute in f64.
  OperationGraph(const Target& target, std::string primitive, DType operand, Work work = Work::plain);
  OperationGraph(const OperationGraph&) = delete;
  OperationGraph& operator=(const OperationGraph&) = delete;
  ~OperationGraph();

  GraphTensor input(const View& view);
  GraphTensor number(double value, Index rank) const;
  /// Puts a result in memory.
  void store(const GraphTensor& result, const View& view);
  /// Leaves a result virtual: in the compute type, and packed in the order of `model`.
  static void keep(const GraphTensor& result, const View& model);
  /// Makes batch b of a tensor start at element `starts[b]`, whatever its first stride.
  void make_ragged(const GraphTensor& tensor, const View& starts);

  /// The operands are x and w, dy and w, or x and dy. The library tells the number of groups from the channels.
  GraphTensor convolution(Direction direction, const Window& window, const GraphTensor& a, const GraphTensor& b);
  GraphTensor matmul(const GraphTensor& a, const GraphTensor& b);
  GraphTensor pointwise(const Function& function, const std::vector<GraphTensor>& operands);
  /// Over the axes on which its result has size 1.
  GraphTensor reduction(cudnnReduceTensorOp_t how, const GraphTensor& x);
  /// `places` receives the place of each maximum within its window.
  GraphTensor pool(cudnnResampleMode_t mode, const Window& window, const GraphTensor& x,
                   const std::optional<View>& places = {});
  /// Only the training phase gives statistics. The bias may be null.
  NormResults norm(cudnnBackendNormMode_t mode, bool trains, const GraphTensor& x, const GraphTensor& scale,
                   const GraphTensor& bias, GraphTensor epsilon);
  NormResults norm_gradient(cudnnBackendNormMode_t mode, const GraphTensor& dy, const GraphTensor& x,
                            const GraphTensor& scale, const GraphTensor& mean, const GraphTensor& inverse_deviation);
  /// Each tensor is [batch, heads, sequence, size], or [pages, heads, page size, size].
  GraphTensor attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v, const AttentionForm& form);

  /// Call it once. It refuses if the front end does, and throws a Rejection if the library does.
  Computation build();

 private:
  class FrontEnd;

  void describe(const GraphTensor& tensor, const View& view);

  std::unique_ptr<FrontEnd> graph_;
  Target target_;
  std::string primitive_;
  DType compute_;
  Work work_;
  std::vector<View> views_;
};

}  // namespace ulphound::cudnn
