// The harness's side of the conversation with one worker process, under a time limit and a memory limit.
#pragma once

#include <poll.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/backend/build.hpp"
#include "ulphound/run/post_mortem.hpp"
#include "ulphound/run/sanitizer.hpp"
#include "ulphound/util/process.hpp"
#include "ulphound/util/redact.hpp"

namespace ulphound {

struct WorkerSettings {
  std::vector<std::string> command;
  std::size_t memory_limit = std::size_t{4} << 30;  ///< Resident bytes.
  Seconds start_limit{60};
  std::function<void()> on_slow_start{};  ///< Called if a worker has not answered after a few seconds.
  bool identifies_build = false;          ///< Fill in Identity::build, for which all of the worker's code is read.
};

namespace detail {

class WorkerClient {
 public:
  /// Throws InputError if the command is no worker.
  WorkerClient(const WorkerSettings& settings, const Options& options)
      : settings_(settings), process_(settings.command) {
    auto welcome =
        ask<protocol::Welcome>(protocol::Hello{protocol::protocol_version, options, settings.identifies_build});
    require(welcome.protocol == protocol::protocol_version, "'{}' speaks protocol {}, and this ulphound speaks {}",
            settings.command[0], welcome.protocol, protocol::protocol_version);
    identity = std::move(welcome.identity);
    if (!settings.identifies_build) return;
    // Both digests count: a worker behind ssh sees code that the harness cannot, and the harness sees a wrapper that
    // the worker cannot.
    std::set<std::string> words(settings.command.begin(), settings.command.end());
    words.insert(identity.build);
    identity.build = digest_of_build(process_.id(), std::move(words));
  }

  WorkerClient(const WorkerClient&) = delete;
  WorkerClient& operator=(const WorkerClient&) = delete;

  /// Hanging up lets the worker exit by itself, which a sanitizer or a profiler needs for its report.
  ~WorkerClient() {
    process_.input = FileDescriptor();
    linger(Seconds(0.5));
  }

  Identity identity;

  Support support() { return ask<Support>(protocol::SupportQuery{}); }
  protocol::Answer answer(const protocol::Question& question) { return ask<protocol::Answer>(question, "answer"); }
  bool is_alive() const { return alive_; }
  bool ran_out_of_memory() const { return ending_ == Ending::memory; }
  void kill() { process_.finish(); }

  /// A fault's message ends up in bug reports, so this machine's paths and environment are removed from it at once.
  /// Only stderr and the backtrace keep their paths, for debugging.
  Reply execute(const Job& job, Seconds limit) {
    Reply reply = converse(job, limit);
    if (!is_fault(reply.verdict)) return reply;
    const auto redact = [&](std::string& text) {
      text = without_paths(without_environment(std::move(text), settings_.command));
    };
    redact(reply.message);
    if (!reply.steps.empty() && reply.steps.back().primitive == failure_primitive) redact(reply.steps.back().kernel);
    std::string& printed = reply.evidence.standard_error;
    printed = without_environment(std::move(printed), settings_.command);
    return reply;
  }

 private:
  using Clock = std::chrono::steady_clock;
  enum class Ending : std::uint8_t { none, died, time, memory, nonsense, endless_output };

  Reply converse(const Job& job, Seconds limit) {
    Reply reply;
    // Even outputs in the wrong dtype, or written out as text, are far smaller than this.
    std::uint64_t largest = std::uint64_t{1} << 30;
    for (const Value& value : job.graph.values) largest += 32 * static_cast<std::uint64_t>(value.type.count());
    begin(protocol::encoded(job, true), limit, largest);
    while (std::optional<protocol::Message> message = receive()) {
      if (reply.steps.size() > most_steps) {
        refuse("it announces kernels without end");
      } else if (auto* step = std::get_if<Step>(&*message)) {
        std::erase_if(step->nodes, [&](Index node) { return node < 0 || node >= std::ssize(job.graph.nodes); });
        allow(Seconds(step->allowance > 0 ? std::min(step->allowance, 3600.0) : 0));
        reply.steps.push_back(std::move(*step));
      } else if (auto* last = std::get_if<Reply>(&*message); last != nullptr && is_well_formed(*last)) {
        last->steps = std::move(reply.steps);
        reply = std::move(*last);
        if (is_fault(reply.verdict)) read_errors();
        if (sanitized_) await_sanitizer(reply);
        reply.evidence.standard_error = std::move(errors_);
        return reply;
      } else {
        refuse(last == nullptr ? "it is no answer to a job" : "an output's bytes do not fit its type");
      }
    }
    reap(reply);
    return reply;
  }

  static bool is_well_formed(const Reply& reply) {
    return std::ranges::all_of(reply.outputs, [](const Tensor& tensor) {
      double bytes = static_cast<double>(size_of(tensor.type.dtype));
      for (const Index extent : tensor.type.shape) bytes *= static_cast<double>(extent);
      return !is_block(tensor.type.dtype) && bytes == static_cast<double>(tensor.bytes.size());
    });
  }

  template <class Answer>
  Answer ask(const auto& question, std::string_view task = "start as a worker") {
    begin(protocol::encoded(question, false), settings_.start_limit, largest_answer);
    starting_ = true;
    std::optional<protocol::Message> message = receive();
    starting_ = false;
    if (message && std::holds_alternative<Answer>(*message)) return std::get<Answer>(std::move(*message));
    if (message) refuse("it is no answer to what was asked");
    Reply reply;
    reap(reply);
    const std::string& said = reply.evidence.standard_error;
    reject("'{}' did not {}: {}{}", fmt::join(settings_.command, " "), task, reply.message,
           said.empty() ? "" : "\n" + printable(last_lines(said)));
  }

  /// Enough for a traceback, and not so much that the cause scrolls away.
  static std::string_view last_lines(std::string_view text) {
    text.remove_prefix(text.size() - std::min<std::size_t>(text.size(), 6000));
    for (auto lines = std::ranges::count(text, '\n'); lines >= 40; --lines) text.remove_prefix(text.find('\n') + 1);
    return text;
  }

  void refuse(std::string cause) {
    ending_ = Ending::nonsense;
    nonsense_ = std::move(cause);
  }

  void begin(protocol::Encoder frame, Seconds limit, std::uint64_t largest) {
    largest_ = largest;
    printed_ = 0;
    frame_ = std::move(frame);
    const std::vector<std::string_view> pieces = frame_.pieces();
    unsent_.assign(pieces.begin(), pieces.end());
    errors_.clear();
    limit_ = limit;
    allowance_ = {};
    start_clock();
    send_some();
  }

  void start_clock() {
    started_ = checked_ = Clock::now();
    starved_before_.reset();
  }

  /// The clock starts again when an allowance is claimed, and when it lapses.
  void allow(Seconds allowance) {
    if (std::exchange(allowance_, allowance) + allowance > Seconds(0)) start_clock();
  }

  /// The sanitizer prints from a process of its own, so its report can come after the reply. The report is complete
  /// only once that process exits.
  void await_sanitizer(Reply& reply) {
    read_stray_output(tick);
    if (!is_fault(reply.verdict) && sanitizer_report(errors_).empty()) return;
    alive_ = false;
    process_.input = FileDescriptor();
    read_stray_output(std::chrono::seconds(10));
    blame_sanitizer_report(errors_, reply);
  }

  static void blame_sanitizer_report(const std::string& printed, Reply& reply) {
    std::string report = sanitizer_report(printed);
    if (report.empty()) return;
    reply.verdict = Verdict::memory;
    reply.harm = {sanitizer_access(report)};
    reply.message = std::move(report);
    reply.buffer.clear();
  }

  /// Until stdout closes, or the time is up.
  void read_stray_output(std::chrono::milliseconds most) {
    pollfd stream{process_.output.get(), POLLIN, 0};
    errors_ += std::exchange(received_, {});
    for (const auto start = Clock::now(); Clock::now() - start < most; read_errors()) {
      if (::poll(&stream, 1, tick.count()) > 0 && process_.output.read_into(errors_) <= 0) break;
    }
    read_errors();
  }

  void send_some() {
    std::string_view& piece = unsent_.front();
    const ssize_t count = ::send(process_.input.get(), piece.data(), piece.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) piece.remove_prefix(static_cast<std::size_t>(count));
    if (piece.empty()) unsent_.pop_front();
    if (count < 0 && errno != EAGAIN && errno != EINTR) unsent_.clear();
  }

  /// Keeps only the end of what a chatty library prints.
  void read_errors() {
    for (int reads = 0; reads < 4 && process_.errors; ++reads) {
      const ssize_t count = process_.errors.read_into(errors_);
      if (count == 0) process_.errors = FileDescriptor();
      if (count <= 0) break;
    }
    if (errors_.size() > 2 * kept_errors) errors_.erase(0, errors_.size() - kept_errors);
  }

  /// The next message, or nothing once `ending_` says why none will come.
  std::optional<protocol::Message> receive() {
    while (ending_ == Ending::none) {
      try {
        const std::size_t before = errors_.size();
        if (std::optional<protocol::Message> message = protocol::take_message(received_, &errors_, largest_))
          return message;
        printed_ += errors_.size() - before;
      } catch (const protocol::ProtocolError& error) {
        refuse(error.what());
        break;
      }
      std::array<pollfd, 3> streams{{{process_.output.get(), POLLIN, 0},
                                     {process_.errors.get(), POLLIN, 0},
                                     {unsent_.empty() ? -1 : process_.input.get(), POLLOUT, 0}}};
      const int ready = ::poll(streams.data(), streams.size(), tick.count());
      if (streams[1].revents != 0 || errors_.size() > 2 * kept_errors) read_errors();
      if (streams[2].revents != 0) send_some();
      if (streams[0].revents != 0 && process_.output.read_into(received_) <= 0) ending_ = Ending::died;
      if (ready == 0 && process_.has_ended()) ending_ = Ending::died;
      if (ending_ == Ending::none && Clock::now() - checked_ >= tick) check_limits();
    }
    return std::nullopt;
  }

  /// Time spent waiting for a core does not count, up to ten times the limit.
  void check_limits() {
    checked_ = Clock::now();
    const double starved = process_.seconds_starved();
    if (!starved_before_) starved_before_ = starved;
    if (checked_ - started_ > limit_ + allowance_ + std::min(Seconds(starved - *starved_before_), 10 * limit_))
      ending_ = Ending::time;
    if (process_.resident_bytes() > settings_.memory_limit) ending_ = Ending::memory;
    if (!starting_ || checked_ - started_ < slow_start) return;
    if (printed_ > most_printed_at_start) {
      ending_ = Ending::endless_output;
    } else if (settings_.on_slow_start && !std::exchange(was_slow_, true)) {
      settings_.on_slow_start();
    }
  }

  /// Waits a little for the process to end by itself.
  void linger(Seconds most) {
    const auto start = Clock::now();
    while (!process_.has_ended() && Clock::now() - start < most) {
      read_errors();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

  /// Ends a worker that will not answer, and fills in the verdict and the evidence from `ending_`.
  void reap(Reply& reply) {
    alive_ = false;
    if (ending_ == Ending::time) process_.signal(SIGQUIT);
    if (ending_ == Ending::time || ending_ == Ending::died) linger(Seconds(0.5));
    const int status = process_.finish();
    read_errors();
    read_crash_report(status, errors_, reply);
    if (sanitized_) blame_sanitizer_report(errors_, reply);
    if (ending_ == Ending::died) return;
    reply.evidence.signal.clear();
    if (ending_ == Ending::time) {
      reply.verdict = Verdict::hang;
      reply.message = fmt::format("no answer within {:.3g} s", limit_.count());
      reply.buffer.clear();
    } else if (ending_ == Ending::memory) {
      reply.message = fmt::format("the worker went over its memory limit of {} MiB", settings_.memory_limit >> 20);
    } else if (ending_ == Ending::endless_output) {
      reply.message = "it prints text without end, and no message";
    } else {
      reply.message = "the worker sent a message that the protocol does not allow: " + nonsense_;
    }
  }

  static constexpr std::chrono::milliseconds tick{20};
  static constexpr std::size_t kept_errors = 1 << 15;
  static constexpr Seconds slow_start{3};
  static constexpr std::size_t most_printed_at_start = 1 << 24;
  static constexpr std::uint64_t largest_answer = 1 << 28;  ///< In bytes, for any request but a job.
  static constexpr std::size_t most_steps = 1 << 20;

  const WorkerSettings& settings_;
  bool sanitized_ = runs_under_sanitizer(settings_.command);
  ChildProcess process_;
  protocol::Encoder frame_;
  std::deque<std::string_view> unsent_;  ///< The pieces of `frame_` still to be sent.
  std::string received_;
  std::uint64_t largest_ = 0;  ///< The size limit for the answers to the current request.
  std::string errors_;
  std::size_t printed_ = 0;  ///< Bytes written to stdout outside any message.
  std::string nonsense_;
  Seconds limit_{};
  Seconds allowance_{};
  Clock::time_point started_;
  Clock::time_point checked_;
  std::optional<double> starved_before_;
  Ending ending_ = Ending::none;
  bool alive_ = true;
  bool starting_ = false;
  bool was_slow_ = false;
};

}  // namespace detail
}  // namespace ulphound
