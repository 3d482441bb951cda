// The messages between the harness and a worker, and their framing. docs/backends.md specifies them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "ulphound/backend/identity.hpp"
#include "ulphound/backend/job.hpp"
#include "ulphound/backend/question.hpp"
#include "ulphound/backend/wire.hpp"

namespace ulphound::protocol {

inline constexpr Index protocol_version = 1;

/// The harness's first message. The worker answers with Welcome.
struct Hello {
  Index protocol = protocol_version;
  Options options;
  bool asks_for_build = false;  ///< Hashing the worker's code for Identity::build takes time, so it is optional.
};

struct Welcome {
  Index protocol = protocol_version;
  Identity identity;
};

/// Answered with Support. A Job is answered with any number of Steps, and then a Reply.
struct SupportQuery {};

using Message = std::variant<Hello, Welcome, SupportQuery, Support, Job, Step, Reply, Question, Answer>;

// A dying worker can build no message, so it writes these marks to stderr.
inline constexpr std::string_view overrun_mark = "ulphound: overrun: ";
inline constexpr std::string_view backtrace_mark = "ulphound: backtrace:\n";

template <>
inline constexpr Overflow last_member<Overflow> = Overflow::undefined;
template <>
inline constexpr Layout::Kind last_member<Layout::Kind> = Layout::Kind::blocked;
template <>
inline constexpr Placement last_member<Placement> = Placement::front;
template <>
inline constexpr Access last_member<Access> = Access::write;
template <>
inline constexpr Harm::Place last_member<Harm::Place> = Harm::Place::padding;
template <>
inline constexpr Verdict last_member<Verdict> = verdict_table.back().verdict;
template <>
inline constexpr Question::Kind last_member<Question::Kind> = Question::Kind::propose;
template <>
inline constexpr Focus last_member<Focus> = Focus::training;
template <>
inline constexpr Growth last_member<Growth> = Growth::quantises;
template <>
inline constexpr Role last_member<Role> = Role::pads;
template <>
inline constexpr Fill::Kind last_member<Fill::Kind> = static_cast<Fill::Kind>(fill_names.size() - 1);

#define ULPHOUND_RECORD(Name, ...)                                              \
  template <>                                                                   \
  struct Record<Name> {                                                         \
    static void fields([[maybe_unused]] auto& r, auto& io) { io(__VA_ARGS__); } \
  }

ULPHOUND_RECORD(Type, r.dtype, r.shape);
ULPHOUND_RECORD(Tensor, r.type, r.bytes);
ULPHOUND_RECORD(Block, r.axis, r.size);
ULPHOUND_RECORD(Layout, r.kind, r.strides, r.order, r.blocks, r.offset);
ULPHOUND_RECORD(Value, r.name, r.type, r.layout);
ULPHOUND_RECORD(Node, r.op, r.operands, r.results, r.attributes);
ULPHOUND_RECORD(Graph, r.values, r.nodes, r.outputs);
ULPHOUND_RECORD(DTypeSet, r.mask);
ULPHOUND_RECORD(Budget, r.relative, r.absolute, r.per_input, r.growth);
ULPHOUND_RECORD(Contract, r.accumulator, r.accumulator_truncates, r.operand_precision, r.faithful_stores,
                r.flushes_subnormals, r.special_values, r.float_overflow, r.integer_overflow,
                r.integer_accumulator_bits, r.integers_through_float, r.int8_pairs_saturate, r.int8_weights_halved,
                r.rereads_outputs, r.budgets, r.one_pass_variance, r.operands_through_f16, r.transform_growth,
                r.passes_through, r.skips_casts, r.regroups, r.activation_block, r.activation_scale, r.weight_block,
                r.skips_masked);
ULPHOUND_RECORD(OptionSpec, r.name, r.values, r.per_process, r.rare_values);
ULPHOUND_RECORD(Identity, r.name, r.version, r.options, r.contract, r.kernel_contracts, r.unavailable, r.whole_ops,
                r.takes_huge_tensors, r.slowest_rate, r.compile_seconds, r.survives_errors, r.only_compiles, r.build,
                r.takes_vast_strides, r.reads_onnx, r.definitions, r.has_own_ops);
ULPHOUND_RECORD(Signature, r.op, r.operands, r.result);
ULPHOUND_RECORD(LayoutSupport, r.permuted, r.gaps, r.offsets, r.zero_strides, r.negative_strides, r.blocked, r.any);
ULPHOUND_RECORD(Hello, r.protocol, r.options, r.asks_for_build);
ULPHOUND_RECORD(Welcome, r.protocol, r.identity);
ULPHOUND_RECORD(SupportQuery, );
ULPHOUND_RECORD(Support, r.signatures, r.layouts, r.blas_ops, r.rewrites_graphs, r.partial_ops, r.highest_rank,
                r.has_conditions);
ULPHOUND_RECORD(TimingSettings, r.samples, r.sample_seconds, r.cold);
ULPHOUND_RECORD(Timing, r.seconds, r.creation_seconds, r.includes_setup, r.executions);
ULPHOUND_RECORD(OnnxFile, r.bytes, r.folder, r.feed, r.outputs);
ULPHOUND_RECORD(Job, r.graph, r.options, r.leaves, r.placement, r.has_history, r.repeats, r.samples, r.transcribes,
                r.timing, r.onnx);
ULPHOUND_RECORD(Step, r.primitive, r.kernel, r.nodes, r.alternatives, r.contract, r.helper, r.allowance, r.sources);
ULPHOUND_RECORD(Harm, r.access, r.place);
ULPHOUND_RECORD(Reply, r.verdict, r.message, r.buffer, r.outputs, r.bad_option, r.samples, r.attachments, r.no_gradient,
                r.timing, r.harm);
ULPHOUND_RECORD(Question, r.kind, r.graph, r.op, r.seed, r.budget, r.focus, r.subject, r.has_special_values);
ULPHOUND_RECORD(Answer, r.objection, r.ops, r.types, r.ties, r.terms, r.steps, r.indexing, r.next, r.results,
                r.proposal);
ULPHOUND_RECORD(Op, r.name, r.spec, r.arity.min, r.arity.max, r.traits, r.attributes);
ULPHOUND_RECORD(Traits, r.weight, r.growth, r.elementwise, r.converts, r.keeps_dtype, r.sums_exponentials);
ULPHOUND_RECORD(AttributeSpec, r.name, r.role, r.fallback);
ULPHOUND_RECORD(Tie, r.a, r.b);
ULPHOUND_RECORD(Indexing, r.slot, r.extent, r.strict, r.distinct, r.from_front, r.ignored);
ULPHOUND_RECORD(BuildStep, r.node, r.results, r.dtype, r.type, r.data);
ULPHOUND_RECORD(Proposal, r.attributes, r.operands, r.subject, r.requirements, r.omitted_slots, r.results);
ULPHOUND_RECORD(Requirement, r.dtypes, r.positive, r.typed_like, r.fill);
ULPHOUND_RECORD(Fill, r.kind, r.seed, r.scale, r.offset, r.bits, r.density, r.axis);

#undef ULPHOUND_RECORD

/// Opens every frame. What comes between frames is a library's own printing, and is skipped.
inline constexpr std::string_view frame_mark{"\0ULPHND\0", 8};

template <class T, class... Ts>
constexpr std::uint64_t index_in(const std::variant<Ts...>* /*variant*/) {
  std::uint64_t index = 0;
  static_cast<void>(((std::is_same_v<T, Ts> || (++index, false)) || ...));
  return index;
}

/// The mark, the message's number, and its record. If it `borrows`, the body must outlive the result.
template <class Body>
Encoder encoded(const Body& body, bool borrows) {
  Encoder encoder;
  encoder.bytes = frame_mark;
  if (borrows) encoder.borrowed.emplace();
  encoder(index_in<Body>(static_cast<const Message*>(nullptr)), body);
  return encoder;
}

std::string frame_of(const auto& body) { return encoded(body, false).bytes; }

/// Takes the first whole message out of the bytes received so far. What is no message goes to `skipped`.
/// A message that claims more than `largest` bytes is refused at once, and not waited for.
inline std::optional<Message> take_message(std::string& received, std::string* skipped = nullptr,
                                           std::uint64_t largest = std::uint64_t{1} << 36) {
  constexpr std::size_t header = frame_mark.size() + 16;
  const std::size_t start = received.find(frame_mark);
  // The last bytes may be the beginning of a mark.
  const std::size_t tail = received.size() - std::min(received.size(), frame_mark.size());
  const std::size_t stray = start != std::string::npos ? start : std::min(received.find('\0', tail), received.size());
  if (skipped != nullptr) skipped->append(received, 0, stray);
  received.erase(0, stray);
  if (received.size() < header) return std::nullopt;
  std::uint64_t size = 0;
  Decoder(std::string_view(received).substr(header - 8))(size);
  if (size > largest) throw ProtocolError(fmt::format("a message claims a size of {} bytes", size));
  // Reserving room spares a large message from being copied as it grows. The claimed size is trusted only once the
  // first MiB has arrived.
  if (received.size() > 1 << 20 && size < std::uint64_t{1} << 33) received.reserve(header + size + (1 << 17));
  if (received.size() - header < size) return std::nullopt;
  Message message;
  Decoder(std::string_view(received).substr(frame_mark.size(), 16 + size))(message);
  received.erase(0, header + size);
  if (size > 1 << 24) received.shrink_to_fit();
  return message;
}

}  // namespace ulphound::protocol
