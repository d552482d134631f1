// A GPU's generator: the seed and the offset of a Philox sequence, from which host/randomness.py draws.
#pragma once
#include <ATen/CPUGeneratorImpl.h>

#include "memory.h"

namespace wavetank {

struct Philox final : GeneratorImpl {
  struct State { uint64_t seed = default_rng_seed_val, offset = 0; };
  std::shared_ptr<State> state = std::make_shared<State>();

  explicit Philox(DeviceIndex index) : GeneratorImpl(Device(kCUDA, index), DispatchKeySet(DispatchKey::CUDA)) {}
  void set_current_seed(uint64_t seed) override { *state = {seed, 0}; }
  uint64_t current_seed() const override { return state->seed; }
  uint64_t seed() override { return set_current_seed(c10::detail::getNonDeterministicRandom(true)), state->seed; }
  uint64_t get_offset() const override { return state->offset; }
  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state->offset = offset;
  }
  intrusive_ptr<TensorImpl> get_state() const override {
    auto bytes = at::detail::empty_cpu({sizeof(State)}, kByte);
    std::memcpy(bytes.mutable_data_ptr(), state.get(), sizeof(State));
    return bytes.getIntrusivePtr();
  }
  void set_state(const TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(State) || bytes.numel() == sizeof(uint64_t), "RNG state is wrong size");
    *state = {};
    std::memcpy(state.get(), bytes.data(), bytes.numel());
  }
  intrusive_ptr<GeneratorImpl> graphsafe_get_state() const override {
    auto other = make_intrusive<Philox>(device().index());
    other->state = state;
    return other;
  }
  void graphsafe_set_state(const intrusive_ptr<GeneratorImpl>& other) override {
    TORCH_CHECK(other->device().is_cuda(), "Expected a CUDA Generator");
    state = static_cast<Philox*>(other.get())->state;
  }
  Philox* clone_impl() const override {
    auto* other = new Philox(device().index());
    *other->state = *state;
    return other;
  }
};

inline at::Generator& default_generator(DeviceIndex index) {
  static auto& generators = *new std::array<at::Generator, kMostGpus>;
  at::Generator& found = generators[Guard::index_of(Device(kCUDA, index))];
  if (!found.defined()) found = at::make_generator<Philox>(Guard::index_of(Device(kCUDA, index)));
  return found;
}

// For an operator that only the CPU's code can draw for. It takes one step of the GPU's sequence as its seed.
inline at::Generator cpu_generator(at::Generator source) {
  uint64_t offset = source.get_offset();
  source.set_offset(offset + 4);
  return at::detail::createCPUGenerator(std::hash<std::string>()(str(source.current_seed(), ",", offset)));
}
}  // namespace wavetank

// Python makes them, since it has no other way to get hold of one.
EXPORT void wavetank_set_default_generator(c10::GeneratorImpl* generator) {
  wavetank::default_generator(generator->device().index()) = at::Generator(c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(generator));
}
