// Kernels in which a team gathers a row. `rows` walks from row to row, and `along` within one.

template <int Size, class Join, bool Averages, class T, class X, class Y>
__global__ void reduce(Walk<2> rows, Walk<1> along, T start, const X* x, Y* y) {
  const Team<Size> team;
  if (team.row >= rows.shape.count) return;
  x += offset(team.row, rows, 0);
  const T total =
      team.fold(along.shape.count, start, Join(), [&](int i) { return convert<T>(x[offset(i, along, 0)]); });
  if (team.member > 0) return;
  y[offset(team.row, rows, 1)] = Averages ? convert<Y>(mean_of(total, along.shape.count)) : convert<Y>(total);
}

template <class T>
struct Candidate {
  T value;
  int place;  ///< Negative for none.
};

template <class T>
__device__ Candidate<T> from_partner(Candidate<T> own, int lanes) {
  const T value = from_partner(own.value, lanes);
  return {value, from_partner(own.place, lanes)};
}

/// NaN beats every number.
template <int Size, class T, class X, class Y>
__global__ void arg_extreme(Walk<2> rows, Walk<1> along, bool largest, bool last, const X* x, Y* y) {
  const Team<Size> team;
  if (team.row >= rows.shape.count) return;
  x += offset(team.row, rows, 0);
  const auto better = [=](Candidate<T> a, Candidate<T> b) {
    if (a.place < 0 || b.place < 0) return a.place < 0 ? b : a;
    if ((a.value != a.value) != (b.value != b.value)) return a.value != a.value ? a : b;
    if (a.value < b.value || a.value > b.value) return (a.value > b.value) == largest ? a : b;
    return (a.place > b.place) == last ? a : b;
  };
  const Candidate<T> best = team.fold(along.shape.count, Candidate<T>{0, -1}, better,
                                      [&](int i) { return Candidate<T>{convert<T>(x[offset(i, along, 0)]), i}; });
  if (team.member == 0) y[offset(team.row, rows, 1)] = convert<Y>(best.place);
}

template <int Size, class T, class X, class Y>
__global__ void softmax(Walk<2> rows, Walk<2> along, const X* x, Y* y) {
  const Team<Size> team;
  if (team.row >= rows.shape.count) return;
  x += offset(team.row, rows, 0);
  y += offset(team.row, rows, 1);
  const int count = along.shape.count;
  const auto element = [&](int i) { return convert<T>(x[offset(i, along, 0)]); };
  const T top = team.fold(count, element(0), Maximum(), element);
  const auto weight = [&](int i) { return exp(element(i) - top); };
  const T total = team.fold(count, T(0), Add(), weight);
  for (int i = team.member; i < count; i += Size) y[offset(i, along, 1)] = convert<Y>(weight(i) / total);
}

/// In two passes, as a large mean would swamp the variance in one. The walks take the tensors in the order of the
/// parameters. Any but x and y may be null.
template <int Size, class T, class X, class Y, class Scale, class Bias, class Mean, class Inverse, class Variance>
__global__ void layer_norm(Walk<7> rows, Walk<4> along, double epsilon, bool centered, const X* x, Y* y,
                           const Scale* scale, const Bias* bias, Mean* means, Inverse* inverses, Variance* variances) {
  const Team<Size> team;
  if (team.row >= rows.shape.count) return;
  const int count = along.shape.count;
  const auto at = [&](int i, int tensor) { return offset(team.row, rows, tensor) + offset(i, along, tensor); };
  const auto element = [&](int i) { return convert<T>(x[at(i, 0)]); };
  const T mean = centered ? mean_of(team.fold(count, T(0), Add(), element), count) : T(0);
  const auto square = [&](int i) { return (element(i) - mean) * (element(i) - mean); };
  const T variance = mean_of(team.fold(count, T(0), Add(), square), count);
  const T inverse = 1 / sqrt(variance + T(epsilon));
  for (int i = team.member; i < count; i += Size) {
    T value = (element(i) - mean) * inverse;
    if (scale != nullptr) value *= convert<T>(scale[at(i, 2)]);
    if (bias != nullptr) value += convert<T>(bias[at(i, 3)]);
    y[at(i, 1)] = convert<Y>(value);
  }
  if (team.member > 0) return;
  if (means != nullptr) means[offset(team.row, rows, 4)] = convert<Mean>(mean);
  if (inverses != nullptr) inverses[offset(team.row, rows, 5)] = convert<Inverse>(inverse);
  if (variances != nullptr) variances[offset(team.row, rows, 6)] = convert<Variance>(variance);
}
