// Runs one of PyTorch's own operators with its CPU kernel, at its place in a stream or in a graph.
#pragma once
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>

#include "generator.h"
#include "twins.h"

namespace wavetank {

// Two keys that no tensor has. Under them Python registers what runs on the twins in place of the CPU's kernel, and
// what launches kernels in place of all this.
constexpr auto kSubstitute = DispatchKey::TESTING_ONLY_GenericMode, kStandIn = DispatchKey::TESTING_ONLY_GenericWrapper;

struct Operator {
  OperatorHandle handle;
  DispatchKey cpu_key;
  int64_t traits;  // As in traits.py.

  const FunctionSchema& schema() const { return handle.schema(); }
  bool has_substitute() const { return cpu_key == DispatchKey::CPU && handle.hasKernelForDispatchKey(kSubstitute); }
};

// What the simulator is told of operators, as server/operators.py reads it. Only `run` can wait for that.
struct Log {
  static constexpr size_t kBatch = 1 << 14;
  std::mutex lock;
  std::vector<int64_t> words;

  static std::vector<int64_t> entry(const Operator& op, const Twins& twins) {
    std::vector<int64_t> words{(int64_t)op.schema().name().c_str(), op.traits, (int64_t)twins.uses.size()};
    for (auto& [tensor, use] : twins.uses) {
      int64_t address = tensor.storage().data() && tensor.numel() ? (int64_t)tensor.const_data_ptr() : 0;
      int64_t values = tensor.scalar_type() == ScalarType::Float4_e2m1fn_x2 ? 2 : 1;
      words.insert(words.end(), {use, address, (int64_t)tensor.itemsize(), values, tensor.dim()});
      words.insert(words.end(), tensor.sizes().begin(), tensor.sizes().end());
      words.insert(words.end(), tensor.strides().begin(), tensor.strides().end());
    }
    return words;
  }
  void add(const Operator& op, const Twins& twins) {
    auto own = entry(op, twins);
    if (wavetank_shared.locate) {
      locate();
      return call("torchOperators", own.data(), own.size(), current_stream());
    }
    std::unique_lock held(lock);
    words.insert(words.end(), own.begin(), own.end());
    if (words.size() > kBatch) held.unlock(), flush();
  }
  void flush() {
    std::unique_lock held(lock);
    auto taken = std::exchange(words, {});
    held.unlock();
    if (!taken.empty()) attempt("torchOperators", taken.data(), taken.size(), 0);
  }
};
inline Log& log = *new Log;

// The host's time for an operator is neither the program's nor the GPU's.
struct HeldClock {
  static constexpr int64_t kGlue = 300000;  // In nanoseconds, as in clocks.py.
  HeldClock() { if (wavetank_clock_hold) wavetank_clock_hold(kGlue, false); }
  ~HeldClock() { if (wavetank_clock_hold) wavetank_clock_release(0); }
};

// The program learns nothing from this wait, so `check` still sees what it has failed to order.
inline void await_stream() {
  if (wavetank_has_pending_work()) call("torchAwait", current_stream());
}

inline Use use_of(const Argument& argument) {
  return argument.is_out() ? kWrites : argument.alias_info() && argument.alias_info()->isWrite() ? Use(kReads | kWrites) : kReads;
}

// The arguments on top of the stack, with twins for their tensors.
inline Stack lowered(const Operator& op, const Stack& stack, Twins& twins) {
  auto& arguments = op.schema().arguments();
  Stack own(stack.end() - arguments.size(), stack.end());
  for (size_t i = 0; i < own.size(); ++i) {
    change_tensors(own[i], [&](const Tensor& tensor) { return twins.down(tensor, use_of(arguments[i])); });
    if (own[i].isDevice() && own[i].toDevice().is_cuda()) own[i] = Device(kCPU);
    if (arguments[i].name() != "generator") continue;
    if (own[i].isNone()) own[i] = default_generator(current_device);
    auto type = own[i].toGenerator().device().type();
    TORCH_CHECK(type == kCUDA, "Expected a 'cuda' device type for generator but found '", type, "'");
  }
  return own;
}

inline void dispatch_quietly(const Operator& op, DispatchKey key, Stack& stack) {
  auto above = autograd_dispatch_keyset_with_ADInplaceOrView | autocast_dispatch_keyset;
  impl::ExcludeDispatchKeyGuard quiet(above | DispatchKeySet({DispatchKey::Python, DispatchKey::PythonTLSSnapshot, DispatchKey::PythonDispatcher}));
  op.handle.redispatchBoxed(DispatchKeySet(key), &stack);
}

inline void compute(const Operator& op, Stack& stack) {
  if (op.has_substitute()) return dispatch_quietly(op, kSubstitute, stack);
  TORCH_CHECK_NOT_IMPLEMENTED(op.handle.hasComputedKernelForDispatchKey(op.cpu_key), "wavetank has no ", op.schema().name(),
                              " for these CUDA tensors, since PyTorch has it only in its own GPU code");
  for (IValue& value : stack) {
    if (value.isGenerator()) value = cpu_generator(value.toGenerator());
  }
  dispatch_quietly(op, op.cpu_key, stack);
}

inline void run_on_host(const Operator& op, Stack& stack) {
  Twins twins;
  Stack own = lowered(op, stack, twins);
  await_stream();
  HeldClock held;
  {
    Access access;
    twins.open(access);
    compute(op, own);
  }
  twins.settle();
  for (IValue& result : own) change_tensors(result, [&](const Tensor& tensor) { return twins.up(tensor); });
  await_stream();  // Another thread may just have freed the results' memory, with its kernel still to run.
  twins.fill();
  log.add(op, twins);
  torch::jit::drop(stack, op.schema().arguments().size());
  stack.insert(stack.end(), own.begin(), own.end());
}

// An operator in a graph. As a kernel's node does, it has its tensors' addresses and does not own them.
struct Captured {
  Operator op;
  DeviceIndex device;
  Stack arguments, results;
};
inline std::string& replay_error = *new std::string;

inline std::vector<Tensor> tensors_of(Stack stack) {
  std::vector<Tensor> found;
  for (IValue& value : stack) change_tensors(value, [&](const Tensor& tensor) { return found.emplace_back(tensor); });
  return found;
}

inline char replay(const Captured* node) try {
  InferenceMode plain;
  HeldClock held;
  Access access;
  Stack stack = node->arguments;
  auto targets = tensors_of(node->results);
  for (auto& tensors : {tensors_of(stack), targets}) {
    for (auto& each : tensors) access.add(each.storage());
  }
  current_device = node->device;
  compute(node->op, stack);
  for (size_t i = 0; i < stack.size(); ++i) {
    auto to = tensors_of({node->results[i]}), from = tensors_of({stack[i]});
    for (size_t j = 0; j < std::min(to.size(), from.size()); ++j) {
      if (to[j].numel()) to[j].copy_(from[j].reshape(to[j].sizes()));
    }
  }
  return 0;
} catch (const std::exception& error) {
  auto* own = dynamic_cast<const Error*>(&error);
  replay_error = str(node->op.schema().name(), ": ", own ? own->what_without_backtrace() : error.what());
  return 0;
}

// Its results, with their shapes from PyTorch's meta kernel and nothing in them.
inline Stack blank_results(const Operator& op, const Stack& stack) {
  std::vector<std::pair<Tensor, Tensor>> metas;
  Stack own(stack.end() - op.schema().arguments().size(), stack.end());
  for (IValue& value : own) {
    if (value.isDevice()) value = Device(kMeta);
    if (value.isGenerator()) value = IValue();
    change_tensors(value, [&](const Tensor& tensor) {
      TORCH_CHECK_NOT_IMPLEMENTED(is_dense(tensor), "wavetank cannot capture ", op.schema().name(), " of a sparse or nested tensor");
      if (!tensor.is_cuda()) return tensor;
      return metas.emplace_back(at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(kMeta)), tensor).first;
    });
  }
  dispatch_quietly(op, DispatchKey::Meta, own);
  for (auto& [meta, tensor] : metas) {
    if (meta.sizes() != tensor.sizes()) resize_tensor(tensor, meta.sizes(), std::nullopt);
  }
  for (IValue& result : own) {
    change_tensors(result, [&](const Tensor& made) {
      for (auto& [meta, tensor] : metas) {
        if (meta.is_same(made)) return tensor;
      }
      return empty_strided(made.sizes(), made.strides(), made.scalar_type(), {}, {}, {});
    });
  }
  return own;
}

inline void capture(const Operator& op, Stack& stack) {
  Stack results = blank_results(op, stack);
  Twins twins;
  auto node = std::make_unique<Captured>(Captured{op, current_device, lowered(op, stack, twins), results});
  for (size_t i = 0; i < results.size(); ++i) {
    Use use = op.schema().returns()[i].alias_info() ? Use(0) : kMakes;
    change_tensors(node->results[i], [&](const Tensor& tensor) { return twins.down(tensor, use); });
  }
  auto entry = Log::entry(op, twins);
  locate();
  call("torchCapture", entry.data(), entry.size(), current_stream(), replay, node.get());
  node.release();  // Its graph gives it to `wavetank_forget`.
  torch::jit::drop(stack, op.schema().arguments().size());
  stack.insert(stack.end(), results.begin(), results.end());
}
}  // namespace wavetank

EXPORT void wavetank_forget(wavetank::Captured* node) { delete node; }
EXPORT void wavetank_flush_log() { wavetank::log.flush(); }
EXPORT const char* wavetank_take_replay_error() {
  static std::string taken;
  return (taken = std::exchange(wavetank::replay_error, {})).c_str();
}
