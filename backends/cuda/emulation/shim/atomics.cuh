// Atomic functions. Other threads may run before one, and never within it.

namespace ulphound_host {

template <class T>
struct Same {
  using Type = T;
};

template <class T, class Change>
__attribute__((no_sanitize("thread"))) T atomically(T* address, Change change) {
  bridge->yield();
  const T old = *address;
  const T made = change(old);
  __builtin_memcpy(static_cast<void*>(address), &made, sizeof made);
  return old;
}

inline float flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

}  // namespace ulphound_host

#define ULPHOUND_ATOMIC(name, result)                                              \
  template <class T>                                                               \
  T name(T* address, typename ulphound_host::Same<T>::Type value) {                \
    return ulphound_host::atomically(address, [=](T old) -> T { return result; }); \
  }

ULPHOUND_ATOMIC(atomicAdd, old + value)
ULPHOUND_ATOMIC(atomicSub, old - value)
ULPHOUND_ATOMIC(atomicExch, value)
ULPHOUND_ATOMIC(atomicMin, value < old ? value : old)
ULPHOUND_ATOMIC(atomicMax, value > old ? value : old)
ULPHOUND_ATOMIC(atomicAnd, old& value)
ULPHOUND_ATOMIC(atomicOr, old | value)
ULPHOUND_ATOMIC(atomicXor, old ^ value)
ULPHOUND_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
ULPHOUND_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)

/// In global memory, PTX's atom.add.f32 flushes subnormal operands and results.
inline float atomicAdd(float* address, float value) {
  using namespace ulphound_host;
  if (bridge->is_shared(address)) return atomicAdd<float>(address, value);
  return atomically(address, [=](float old) { return flushed(flushed(old) + flushed(value)); });
}

template <class T>
T atomicCAS(T* address, typename ulphound_host::Same<T>::Type expected, typename ulphound_host::Same<T>::Type value) {
  return ulphound_host::atomically(address, [=](T old) { return old == expected ? value : old; });
}

#define atomicAdd_block atomicAdd
#define atomicAdd_system atomicAdd
