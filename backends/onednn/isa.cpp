// Which instruction sets this processor has, and capping oneDNN to one.
#include "isa.hpp"

#include <algorithm>

#include "api.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ulphound::onednn {
namespace {

struct InstructionSet {
  std::string name;
  dnnl::cpu_isa cap;
  bool present;
};

/// The best comes last.
std::vector<InstructionSet> known_sets() {
#ifdef __x86_64__
  using dnnl::cpu_isa;
  // Older compilers have no name for AVX-VNNI or AMX.
  std::array<unsigned, 4> leaf{};
  const bool amx = __get_cpuid_count(7, 0, leaf.data(), &leaf[1], &leaf[2], &leaf[3]) != 0 && (leaf[3] >> 24 & 1) != 0;
  const bool avx_vnni =
      __get_cpuid_count(7, 1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]) != 0 && (leaf[0] >> 4 & 1) != 0;
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return {{"sse41", cpu_isa::sse41, __builtin_cpu_supports("sse4.1") != 0},
          {"avx", cpu_isa::avx, __builtin_cpu_supports("avx") != 0},
          {"avx2", cpu_isa::avx2, __builtin_cpu_supports("avx2") != 0},
          {"avx2_vnni", cpu_isa::avx2_vnni, avx_vnni},
          {"avx512_core", cpu_isa::avx512_core, avx512},
          {"avx512_core_vnni", cpu_isa::avx512_core_vnni, avx512 && __builtin_cpu_supports("avx512vnni")},
          {"avx512_core_bf16", cpu_isa::avx512_core_bf16, avx512 && __builtin_cpu_supports("avx512bf16")},
          {"avx512_core_amx", cpu_isa::avx512_core_amx, avx512 && amx}};
#else
  return {};
#endif
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names{"native"};
  for (const InstructionSet& set : known_sets()) {
    if (set.present) names.push_back(set.name);
  }
  if (names.size() > 1) names.pop_back();
  return names;
}

std::string cap_instruction_set(const std::string& name) {
  if (name != "native" && known_sets().empty()) return fmt::format("this processor lacks {}", name);
  for (const InstructionSet& set : known_sets()) {
    if (set.name != name) continue;
    if (!set.present) return fmt::format("this processor lacks {}", name);
    if (dnnl::set_max_cpu_isa(set.cap) != dnnl::status::success) return "this build of oneDNN cannot be capped";
  }
  return {};
}

void check_instruction_set(const std::string& name) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all{"native"};
    for (const InstructionSet& set : known_sets()) all.push_back(set.name);
    return all;
  }();
  if (!contains(names, name)) throw BadOption(unknown_name("instruction set", name, names));
}

std::vector<std::string> sources_of(std::string primitive, std::string_view kernel) {
  primitive.erase(std::min(primitive.find(" backward"), primitive.size()));
  std::vector<std::string> sources;
  for (const std::string_view part : split_at(kernel.substr(0, kernel.find('#')), '+')) {
    std::vector<std::string_view> words;
    std::ranges::copy_if(split_at(part, ':'), std::back_inserter(words), [](std::string_view word) {
      return word != "any" && word != "uni" && !word.starts_with("sse") && !word.starts_with("avx");
    });
    // The gemm kernel for 8 bits is named after the sign of its source.
    sources.push_back(replaced(fmt::format("{} {}", primitive, fmt::join(words, ":")), "s8s8s32", "s8u8s32"));
    // A deconvolution calls a convolution, and a convolution may call a matmul.
    primitive = part.ends_with("matmul") ? "matmul" : primitive == "deconvolution" ? "convolution" : primitive;
  }
  return sources;
}

bool gemm_has_vnni() {
  const auto mask = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_vnni);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & mask) == mask;
}

}  // namespace ulphound::onednn
