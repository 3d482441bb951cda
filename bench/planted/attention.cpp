// Flash attention: tiles of keys under an online softmax, and split keys for decoding.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels.hpp"
#include "sums.hpp"

namespace planted {
namespace {

constexpr Index query_tile = 64;
constexpr Index key_tile = 64;
constexpr Index keys_per_split = 512;

/// A query's softmax over some of the keys. The sum and the values are relative to e^most.
struct Partial {
  float most = -infinity;
  float sum = 0;
  std::vector<float> values;
};

bool is_finite(const std::vector<float>& all) {
  return std::ranges::all_of(all, [](float x) { return std::isfinite(x); });
}

class Flash {
 public:
  Flash(const AttentionArguments& in, const Variant& variant)
      : in_(in),
        variant_(variant),
        is_split_(variant.splits && in.queries <= 4 && in.keys() >= 2 * keys_per_split),
        tile_(variant.online ? key_tile : std::max<Index>(in.keys(), 1)),
        query_(in.size),
        scores_(tile_) {
    const Index size = has(Bug::attention_padded_scale) && in.size > 32 ? tiles_of(in.size, 32) * 32 : in.size;
    scale_ = in.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(size))));
  }

  void run() {
    const Index group = in_.heads / in_.key_heads;
    for (batch_ = 0; batch_ < in_.batch; ++batch_) {
      Index loaded = -1;
      for (head_ = 0; head_ < in_.heads; ++head_) {
        const bool caps_group = has(Bug::attention_split_group) && is_split_ && group > 8;
        key_head_ = caps_group ? head_ / 8 % in_.key_heads : head_ / group;
        if (key_head_ != loaded) {
          load_cache(in_.past_k, in_.k, in_.size, keys_);
          load_cache(in_.past_v, in_.v, in_.value_size, values_);
          is_cache_finite_ = is_finite(keys_) && is_finite(values_);
          loaded = key_head_;
        }
        for (row_ = 0; row_ < in_.queries; ++row_) answer_query();
      }
    }
  }

 private:
  bool has(Bug bug) const { return variant_.has(bug); }
  bool has_mask() const { return in_.added_mask || in_.boolean_mask != nullptr; }

  void load_cache(Source past, Source fresh, Index size, std::vector<float>& to) const {
    const Index head = batch_ * in_.key_heads + key_head_;
    to.resize(in_.keys() * size);
    past.load(head * in_.past * size, in_.past * size, to.data());
    fresh.load(head * in_.new_keys * size, in_.new_keys * size, to.data() + in_.past * size);
    if (has(Bug::attention_seam) && in_.past > key_tile && in_.new_keys > 1) {
      const Index end = std::min(in_.keys(), tiles_of(in_.past, key_tile) * key_tile);
      std::fill(to.begin() + in_.past * size, to.begin() + end * size, 0.0F);
    }
  }

  float mask_at(Index row, Index key) const {
    if (has(Bug::attention_mask_row)) row %= query_tile;
    const Index head = has(Bug::attention_mask_head) ? key_head_ : head_;
    const auto& strides = in_.mask_strides;
    const Index at = batch_ * strides[0] + head * strides[1] + row * strides[2] + key * strides[3];
    if (in_.added_mask) return in_.added_mask[at];
    if (in_.boolean_mask[at] != 0) return 0;
    return has(Bug::attention_finite_mask) ? -1e4F : -infinity;
  }

  bool is_in_future(Index key) const {
    if (has(Bug::attention_position_16)) return key > static_cast<std::int16_t>(row_ + in_.past);
    if (has(Bug::attention_causal_diagonal)) {
      const Index last_row = std::min(in_.queries, (row_ / query_tile + 1) * query_tile) - 1;
      if (key / key_tile < std::min(last_row + in_.past, in_.keys() - 1) / key_tile) return false;
    }
    return key > row_ + in_.past;
  }

  float capped(float score) const {
    const float x = score / in_.softcap;
    if (has(Bug::attention_softcap_overflow) && x > 1)
      return in_.softcap * ((std::exp(2 * x) - 1) / (std::exp(2 * x) + 1));
    return in_.softcap * std::tanh(x);
  }

  float score_of(Index key) const {
    const Index size = has(Bug::attention_head_cap) ? std::min<Index>(in_.size, 256) : in_.size;
    float score = dot(variant_.order, query_.data(), keys_.data() + key * in_.size, size);
    if (has(Bug::attention_narrow_scores) && in_.size >= 128) score = rounded(score, in_.q.format);
    score *= scale_;
    if (in_.softcap > 0 && !(has(Bug::attention_split_softcap) && is_split_)) score = capped(score);
    if (has_mask()) score += mask_at(row_, key);
    return in_.causal && is_in_future(key) ? score - infinity : score;
  }

  /// A masked key still passes on its NaN, so a tile is skipped only among finite numbers.
  bool skips(Index first, Index count) const {
    if (has(Bug::attention_mask_skip) && has_mask() && first > 0) {
      const Index top = row_ / query_tile * query_tile;
      bool is_hidden = true;
      for (Index key = first; key < first + count; ++key) is_hidden = is_hidden && mask_at(top, key) == -infinity;
      if (is_hidden) return true;
    }
    if (!in_.causal || !is_cache_finite_ || !is_query_finite_ || has_mask()) return false;
    if (has(Bug::attention_causal_skip) && in_.queries > 1) return first / key_tile > row_ / query_tile;
    return first > row_ + in_.past;
  }

  void add_tile(Partial& state, Index first, Index count) {
    for (Index j = 0; j < count; ++j) scores_[j] = score_of(first + j);
    const bool counts_padding = has(Bug::attention_key_tail) && first > 0 && !in_.causal && !has_mask();
    std::fill(scores_.begin() + count, scores_.end(), counts_padding ? 0 : -infinity);
    float most = largest(scores_.data(), tile_, state.most);
    if (has(Bug::attention_lazy_rescale) && most - state.most < 16) most = state.most;
    const float shift = has(Bug::attention_masked_tile) ? most : shift_for(most);
    const float fade = std::exp(state.most - shift);
    for (float& score : scores_) score = score == -infinity ? 0 : std::exp(score - shift);

    state.most = most;
    state.sum = state.sum * fade + total(variant_.order, scores_.data(), tile_);
    if (has(Bug::attention_narrow_sum) && in_.keys() >= 4096) state.sum = rounded(state.sum, in_.q.format);
    const Index faded = has(Bug::attention_wide_rescale) ? std::min<Index>(in_.value_size, 128) : in_.value_size;
    for (Index i = 0; i < faded; ++i) state.values[i] *= fade;
    for (Index j = 0; j < count; ++j) {
      const float weight = rounded(scores_[j], in_.v.format);
      const float* value = values_.data() + (first + j) * in_.value_size;
      for (Index i = 0; i < in_.value_size; ++i) state.values[i] += weight * value[i];
    }
  }

  Partial attend(Index first, Index last) {
    Partial state{has(Bug::attention_finite_floor) ? -5e4F : -infinity, 0, std::vector<float>(in_.value_size)};
    for (; first < last; first += tile_) {
      const Index count = std::min(tile_, last - first);
      if (!skips(first, count)) add_tile(state, first, count);
    }
    return state;
  }

  Partial attend_in_splits() {
    Index splits = tiles_of(in_.keys(), keys_per_split);
    if (has(Bug::attention_split_cap)) splits = std::min<Index>(splits, 32);
    std::vector<Partial> parts;
    Partial all{-infinity, 0, std::vector<float>(in_.value_size)};
    for (Index split = 0; split < splits; ++split) {
      Partial& part =
          parts.emplace_back(attend(split * keys_per_split, std::min(in_.keys(), (split + 1) * keys_per_split)));
      if (has(Bug::attention_split_narrow)) part.most = rounded(part.most, in_.q.format);
      all.most = std::max(all.most, part.most);
    }
    for (const Partial& part : parts) {
      const float fade = std::exp(part.most - shift_for(all.most));
      all.sum += fade * part.sum;
      // The bug normalises each split first, as a kernel that hands on a log-sum-exp does.
      const float weight = has(Bug::attention_split_masked) ? (fade * part.sum) * (1 / part.sum) : fade;
      for (Index i = 0; i < in_.value_size; ++i) all.values[i] += weight * part.values[i];
    }
    return all;
  }

  void answer_query() {
    const Index at = (batch_ * in_.heads + head_) * in_.queries + row_;
    in_.q.load(at * in_.size, in_.size, query_.data());
    is_query_finite_ = is_finite(query_);
    const Partial all = is_split_ ? attend_in_splits() : attend(0, in_.keys());
    const bool is_all_masked = all.sum == 0 || (has(Bug::attention_masked_tile) && all.most == -infinity);
    for (Index i = 0; i < in_.value_size; ++i)
      in_.y.set(at * in_.value_size + i, is_all_masked ? 0 : all.values[i] / all.sum);
  }

  AttentionArguments in_;
  Variant variant_;
  bool is_split_;
  Index tile_;
  float scale_ = 1;
  Index batch_ = 0, head_ = 0, key_head_ = 0, row_ = 0;
  bool is_cache_finite_ = true;
  bool is_query_finite_ = true;
  std::vector<float> query_, scores_, keys_, values_;
};

}  // namespace

void attention(const AttentionArguments& in, const Variant& variant) { Flash(in, variant).run(); }

}  // namespace planted
