// Gives PyTorch's CUDA dispatch key to the simulated device. It needs neither Python's headers nor a GPU's.
#include <ATen/Context.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/transformers/attention.h>
#include <c10/util/ApproximateClock.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>
#include <torch/csrc/profiler/stubs/base.h>
#include <torch/library.h>

#include <csignal>

#include "copies.h"
#include "on_host.h"

extern "C" int __register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(), void* library);
extern "C" { void* __dso_handle = &__dso_handle; }

namespace wavetank {

// As in traits.py.
enum Trait : int64_t { kChecksEveryDevice = 1, kOnlyMetadata = 2, kCopies = 4, kTakesCpuTensors = 8 };

inline std::atomic<bool> is_started = false;
inline thread_local bool has_declined = false;

void initialize() {
  static std::once_flag once;
  TORCH_CHECK(!wavetank_shared.is_in_bad_fork, "Cannot re-initialize CUDA in forked subprocess. To use CUDA with "
              "multiprocessing, you must use the 'spawn' start method");
  std::call_once(once, [] { call("torchStart"), is_started = true; });
}

// The one device of an operator's tensors. Without `kChecksEveryDevice`, it may also read scalars on the CPU.
inline Device common_device(const Operator& op, const Stack& stack) {
  auto& arguments = op.schema().arguments();
  const IValue* values = &*(stack.end() - arguments.size());
  std::optional<Device> found;
  for (size_t i = 0; i < arguments.size() && !found; ++i) {
    if (values[i].isDevice() && values[i].toDevice().is_cuda()) found = values[i].toDevice();
    for (auto& tensor : tensors_of({values[i]})) {
      if (!found && tensor.is_cuda()) found = tensor.device();
    }
  }
  for (size_t i = 0; i < arguments.size() && found; ++i) {
    // Only indices come as a list of optional tensors.
    bool may_be_on_cpu = (op.traits & kTakesCpuTensors) || (values[i].isOptionalTensorList() && !values[i].isTensorList());
    for (auto& tensor : tensors_of({values[i]})) {
      if (tensor.device() == *found || (may_be_on_cpu && tensor.is_cpu())) continue;
      TORCH_CHECK(i || arguments.size() < 2 || arguments[1].name() != "indices" || !tensor.is_cpu() || !values[1].isOptionalTensorList(),
                  "indices should be either on cpu or on the same device as the indexed tensor (cpu)");
      TORCH_CHECK(!(op.traits & kChecksEveryDevice) || (arguments[i].kwarg_only() && !arguments[i].is_out()),
                  "Expected all tensors to be on the same device, but got ", arguments[i].name(), " is on ", tensor.device(),
                  ", different from other tensors on ", *found, " (when checking argument in method wrapper_CUDA_",
                  op.schema().name().substr(op.schema().name().rfind(':') + 1), ")");
      TORCH_CHECK(tensor.is_cpu() && !tensor.dim() && use_of(arguments[i]) == kReads,
                  "Expected all tensors to be on the same device, but found at least two devices, ", *found, " and ", tensor.device(), "!");
    }
  }
  return found.value_or(Device(kCUDA));
}

// A mask on the GPU must be counted, unless it only selects where a number goes. Numbers on the CPU must be copied.
inline bool indexing_waits(const IValue* values, bool is_put) {
  auto indices = tensors_of({values[1]});
  bool is_fill = is_put && indices.size() == 1 && values[2].toTensor().is_cpu() && !values[3].toBool();
  return std::any_of(indices.begin(), indices.end(), [&](auto& each) {
    return each.itemsize() == 1 ? each.is_cuda() && !is_fill : each.is_cpu();
  });
}

// On a GPU it waits for its stream, and cannot be captured. Mostly the host learns a shape or a value from it.
inline bool waits(const Operator& op, const Stack& stack) {
  auto& arguments = op.schema().arguments();
  const IValue* values = &*(stack.end() - arguments.size());
  if (arguments.size() > 1 && arguments[1].name() == "indices" && values[1].isOptionalTensorList()) {
    return indexing_waits(values, arguments.size() > 3 && arguments[3].name() == "accumulate");
  }
  if (!op.handle.hasTag(at::Tag::dynamic_output_shape)) return op.handle.hasTag(at::Tag::data_dependent_output);
  return arguments.back().name() != "output_size" || stack.back().isNone();
}

// A stand-in that has no kernel for these arguments declines, and raises.
inline bool stand_in(const Operator& op, Stack& stack) {
  if (!wavetank_shared.stands_in || op.cpu_key != DispatchKey::CPU || !op.handle.hasKernelForDispatchKey(kStandIn)) return false;
  Stack own = stack;
  auto restore = make_scope_exit([was = std::exchange(is_standing_in, true)] { is_standing_in = was; });
  try {
    dispatch_quietly(op, kStandIn, own);
  } catch (...) {
    if (std::exchange(has_declined, false)) return false;
    throw;
  }
  return stack = std::move(own), true;
}

struct Kernel final : OperatorKernel {
  DispatchKey cpu_key;
  int64_t traits;
  Kernel(DispatchKey key, int64_t its_traits) : cpu_key(key), traits(its_traits) {}

  void operator()(const OperatorHandle& handle, DispatchKeySet, Stack* stack) {
    Operator op{handle, cpu_key, traits};
    if (traits & kOnlyMetadata) return handle.redispatchBoxed(DispatchKeySet(cpu_key), stack);
    auto last = stack->end();
    if ((traits & kCopies) && transfer(last[-3].toTensor(), last[-2].toTensor(), last[-1].toBool())) return torch::jit::drop(*stack, 2);
    DeviceGuard on(common_device(op, *stack));
    initialize();
    if (stand_in(op, *stack)) return;
    if (waits(op, *stack)) Guard().synchronizeStream(Guard().getStream(Device(kCUDA)));
    is_capturing(current_stream()) ? capture(op, *stack) : run_on_host(op, *stack);
  }
};

// The rules of PyTorch's ROCm build, for the kernels that host/attention.py stands for.
inline int64_t choose_attention(const Tensor& query, const Tensor& key, const Tensor& value, const std::optional<Tensor>& mask,
                                double, bool is_causal, std::optional<double>, bool has_groups) {
  auto& context = at::globalContext();
  auto differ = [](const Tensor& a, const Tensor& b, int axis) { return !TORCH_GUARD_OR_FALSE(a.sym_size(axis).sym_eq(b.sym_size(axis))); };
  bool fits = wavetank_shared.has_fused_attention, is_narrow = isReducedFloatingType(query.scalar_type()) && query.itemsize() == 2;
  for (auto& each : {query, key, value}) {
    fits = fits && !each.is_nested() && each.dim() == 4 && !differ(each, query, 0) && each.sym_numel() != 0 && each.sym_stride(3) == 1 && each.sym_size(3) <= 512;
  }
  bool has_mask = mask && mask->defined(), is_grouped = fits && (differ(query, key, 1) || differ(query, value, 1));
  if (fits && context.userEnabledFlashSDP() && is_narrow && !has_mask && !differ(query, value, 3) && !(is_causal && differ(query, key, 2)) &&
      (!is_grouped || (has_groups && !differ(key, value, 1) && query.sym_size(1) % key.sym_size(1) == 0))) {
    return (int64_t)at::SDPBackend::flash_attention;
  }
  if (fits && context.userEnabledMemEfficientSDP() && (is_narrow || query.scalar_type() == kFloat) && !is_grouped) {
    return (int64_t)at::SDPBackend::efficient_attention;
  }
  TORCH_CHECK(context.userEnabledMathSDP(), "No available kernel. Aborting execution.");
  return (int64_t)at::SDPBackend::math;
}

struct Hooks final : at::CUDAHooksInterface {
  void init() const override { initialize(); }
  bool hasCUDA() const override { return device_count() > 0; }
  bool hasROCM() const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return hasCUDA(); }
  bool hasPrimaryContext(DeviceIndex) const override { return is_started; }
  DeviceIndex deviceCount() const override { return device_count(); }
  int getNumGPUs() const override { return device_count(); }
  DeviceIndex current_device() const override { return wavetank::current_device; }
  DeviceIndex getCurrentDevice() const override { return wavetank::current_device; }
  void deviceSynchronize(DeviceIndex index) const override { Guard().synchronizeDevice(index); }
  std::string showConfig() const override { return "  - wavetank's simulated GPU\n"; }
  Allocator* getPinnedMemoryAllocator() const override { return &pinned_memory; }
  Allocator* getCUDADeviceAllocator() const override { return &device_memory; }
  const at::Generator& getDefaultGenerator(DeviceIndex index) const override { return default_generator(index); }
  at::Generator getNewGenerator(DeviceIndex index) const override { return at::make_generator<Philox>(index); }

  // The ordinal of the device that has the address, -1 for pinned memory, and else -2.
  static int owner(const void* data) {
    int found = -2;
    if (is_started && data && !wavetank_shared.is_in_bad_fork) call("torchOwner", &found, data);
    return found;
  }
  bool isPinnedPtr(const void* data) const override { return owner(data) == -1; }
  Device getDeviceFromPtr(void* data) const override {
    initialize();
    TORCH_CHECK(owner(data) != -2, "The specified pointer resides on host memory and is not registered with any CUDA device.");
    return Device(kCUDA, owner(data) < 0 ? wavetank::current_device : owner(data));
  }
};

// torch.profiler needs these to start. Its events are HIP's.
struct ProfilerStubs final : torch::profiler::impl::ProfilerStubs {
  using Event = torch::profiler::impl::ProfilerVoidEventStub;

  void record(DeviceIndex* device, Event* event, int64_t* nanoseconds) const override {
    void* handle = nullptr;
    if (device) *device = current_device;
    if (nanoseconds) *nanoseconds = getTime();
    Guard().record(&handle, Guard().getStream(Device(kCUDA)), -1, EventFlag::BACKEND_DEFAULT);
    *event = Event(handle, [](void* own) { Guard().destroyEvent(own, -1); });
  }
  float elapsed(const Event* start, const Event* end) const override {
    Guard().synchronizeEvent(start->get()), Guard().synchronizeEvent(end->get());
    return Guard().elapsedTime(start->get(), end->get(), -1) * 1000;
  }
  // Ranges are for a tool that is not there, as on a GPU with no profiler attached.
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}
  bool enabled() const override { return true; }
  void synchronize() const override { call("hipDeviceSynchronize"); }
  void onEachDevice(std::function<void(int)> action) const override {
    for (DeviceIndex index = 0; index < device_count(); ++index) {
      DeviceGuard on(Device(kCUDA, index));
      action(index);
    }
  }
};

// A CUDA build has its own kernels under these keys. The latest registration counts, and would warn.
struct Registrations : WarningHandler {
  std::map<std::string, torch::Library> libraries;  // By namespace.

  void process(const Warning&) override {}
  void add(const char* name, DispatchKey key, torch::CppFunction function) {
    WarningUtils::WarningHandlerGuard quiet(this);
    std::string_view whole = name;
    std::string space(whole.find("::") == whole.npos ? "aten" : whole.substr(0, whole.find("::")));
    auto& library = libraries.try_emplace(space, torch::Library::IMPL, space, std::nullopt, __FILE__, __LINE__).first->second;
    library.impl(name, torch::dispatch(key, std::move(function)));
  }
};
inline Registrations& registrations() {
  static auto& own = *new Registrations;
  return own;
}

inline void forget_parents_device() {
  wavetank_shared.is_in_bad_fork = is_started;
  new (&frees) Frees;
  new (&log) Log;
}
}  // namespace wavetank

using namespace wavetank;

// Before torch._C is loaded, which asks for the hooks once and for all.
EXPORT void wavetank_claim_cuda() {
  at::CUDAHooksRegistry()->Register("CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); }, REGISTRY_PREFERRED);
  impl::DeviceGuardImplRegistrar(kCUDA, new Guard);
  SetAllocator(kCUDA, &device_memory, UINT8_MAX);
  torch::profiler::impl::registerCUDAMethods(new wavetank::ProfilerStubs);
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(choose_attention);
  __register_atfork(nullptr, nullptr, forget_parents_device, nullptr);
}

EXPORT void wavetank_register(const char* name, const char* layout, int64_t traits) {
  auto kernel = std::make_unique<Kernel>(parseDispatchKey(str(layout, "CPU")), traits);
  registrations().add(name, parseDispatchKey(str(layout, "CUDA")), torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
}

// DistributedDataParallel times its first steps, which a CUDA build would do with NVIDIA's events.
namespace c10d { decltype(TimerRegistry) TimerRegistry __attribute__((weak)); }  // A build may lack it.
EXPORT void wavetank_register_reducer_timer() {
  auto on_host = [](Device) { return c10d::TimerRegistry()->Create(kCPU, Device(kCPU)); };
  c10d::TimerRegistry()->Register(kCUDA, on_host, REGISTRY_PREFERRED);
}

// These replace some of those that `wavetank_register` has made.
EXPORT void wavetank_register_own() {
  auto add = [](const char* name, auto function) { registrations().add(name, DispatchKey::CUDA, torch::CppFunction(function)); };
  add("empty.memory_format", TORCH_FN(wavetank::empty));
  add("empty_strided", TORCH_FN(wavetank::empty_strided));
  add("resize_", TORCH_FN(resize_tensor));
  add("set_", TORCH_FN(set_nothing));
  add("set_.source_Storage_storage_offset", TORCH_FN(set_storage));
  add("record_stream", TORCH_FN(record_stream));
  add("_local_scalar_dense", TORCH_FN(wavetank::item));
  add("_fused_sdp_choice", TORCH_FN(choose_attention));
}

// Python acts on Ctrl-C only between its own steps, so a wait for a long kernel must end first.
EXPORT void wavetank_end_waits_on_interrupt() {
  static struct sigaction pythons;
  sigaction(SIGINT, nullptr, &pythons);
  struct sigaction own = pythons;
  own.sa_handler = [](int number) { wavetank_interrupts = wavetank_interrupts + 1, pythons.sa_handler(number); };
  sigaction(SIGINT, &own, nullptr);
}

EXPORT void wavetank_decline() { has_declined = true; }

// No exception may pass through Python's foreign calls, so these return a message or null.
template <class Action> const char* message_of(Action action) {
  static thread_local std::string message;
  try {
    return action(), nullptr;
  } catch (const Error& error) {
    return (message = error.what_without_backtrace()).c_str();
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}
EXPORT const char* wavetank_initialize() { return message_of(initialize); }
EXPORT const char* wavetank_flush_frees() { return message_of(flush_frees); }
EXPORT const char* wavetank_set_device(int index) { return message_of([=] { set_device(index); }); }
EXPORT const char* wavetank_resize_storage(StorageImpl* storage, size_t size) { return message_of([=] { resize_storage(storage, size); }); }
EXPORT int wavetank_device_count() { return device_count(); }
