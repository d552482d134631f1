// Prints what each call returns. It builds against HIP 5, 6 or 7; returns.txt has what AMD's runtimes print.
// MODULE names an offload bundle of returns.hip, which this registers as a compiler's code would.
#include <hip/hip_runtime_api.h>

#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

extern "C" {
void** __hipRegisterFatBinary(const void*);
void __hipRegisterFunction(void**, const void*, const char*, const char*, unsigned, void*, void*, void*, void*, void*);
void __hipRegisterVar(void**, void*, const char*, const char*, int, size_t, int, int);
}
#ifndef __WAVETANK_PROGRAM__  // AMD's hip_ext.h needs a HIP compiler.
hipError_t hipExtModuleLaunchKernel(hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, size_t,
                                    hipStream_t, void**, void**, hipEvent_t, hipEvent_t, uint32_t);
#endif

// The outputs of calls. Each starts as -7, which shows what a call leaves alone.
static union { int i; unsigned u; size_t n; void* p; float f; char text[64]; } a, b;
static std::string shown(const char* text) { return text; }
static std::string shown(long value) { return std::to_string(value); }

#ifndef SHOW  // AMD's runtime may crash on a new call, so a recording may want more care.
#define SHOW(text, ...) printf("%s\t%s\n", text, (a.n = b.n = -7, __VA_ARGS__).c_str())
#endif
#define T(...) SHOW(#__VA_ARGS__, shown(hipGetErrorName(__VA_ARGS__) + 3))
#define V(call, value) SHOW(#call " " #value, [&] { std::string name = hipGetErrorName(call) + 3; return name + " " + shown(value); }())
#define IS(...) SHOW(#__VA_ARGS__, shown(__VA_ARGS__))

static const auto HtoH = hipMemcpyHostToHost, HtoD = hipMemcpyHostToDevice, DtoH = hipMemcpyDeviceToHost,
                  DtoD = hipMemcpyDeviceToDevice, any = hipMemcpyDefault, bad = hipMemcpyKind(7);
static char plain, bare, bounded, wide, tiled, image[1 << 20];
static int table[4];
alignas(4096) static char host[8192], registered[8192];
static char *device, *other, *pinned, *managed;
static hipStream_t stream;
static hipModule_t module;
static hipFunction_t function, tiled_function;

static void devices() {
  T(hipInit(1)); T(hipRuntimeGetVersion(nullptr)); T(hipDriverGetVersion(nullptr)); T(hipGetDeviceCount(nullptr));
  T(hipGetDevice(nullptr)); T(hipSetDevice(-1)); T(hipSetDevice(1)); T(hipDeviceGet(nullptr, 1)); T(hipDeviceGet(&a.i, 1));
  T(hipChooseDevice(&a.i, nullptr)); T(hipGetDeviceProperties(nullptr, 1));
  T(hipDeviceGetAttribute(nullptr, hipDeviceAttributeWarpSize, 1)); T(hipDeviceGetAttribute(&a.i, hipDeviceAttributeWarpSize, 1));
  T(hipDeviceTotalMem(nullptr, 0)); T(hipDeviceTotalMem(nullptr, 1)); T(hipDeviceGetUuid(nullptr, 0));
  V(hipDeviceComputeCapability(&a.i, nullptr, 0), a.i);
  T(hipDeviceGetName(a.text, 0, 0)); T(hipDeviceGetName(nullptr, 8, 0)); V(hipDeviceGetName(a.text, 4, 0), strlen(a.text));
  V(hipDeviceGetPCIBusId(a.text, 13, 0), strlen(a.text)); V(hipDeviceGetPCIBusId(a.text, 12, 0), strlen(a.text));
  T(hipDeviceGetPCIBusId(a.text, 0, 0)); T(hipDeviceGetPCIBusId(nullptr, 13, 0));
  V(hipDeviceGetLimit(&a.n, hipLimit_t(0)), a.n); V(hipDeviceGetLimit(&a.n, hipLimitMallocHeapSize), a.n);
  T(hipDeviceGetLimit(&a.n, hipLimitPrintfFifoSize)); T(hipDeviceGetLimit(&a.n, hipLimit_t(3))); T(hipDeviceGetLimit(&a.n, hipLimit_t(255)));
  T(hipDeviceGetLimit(nullptr, hipLimitPrintfFifoSize));
#if HIP_VERSION >= 50300000
  T(hipDeviceSetLimit(hipLimitMallocHeapSize, 1 << 20)); V(hipDeviceGetLimit(&b.n, hipLimitMallocHeapSize), b.n);
  T(hipDeviceSetLimit(hipLimitMallocHeapSize, SIZE_MAX)); T(hipDeviceSetLimit(hipLimitPrintfFifoSize, 4096));
  T(hipDeviceSetLimit(hipLimit_t(3), 1)); T(hipDeviceSetLimit(hipLimit_t(255), 1)); T(hipDeviceSetLimit(hipLimitStackSize, 131056));
  T(hipDeviceSetLimit(hipLimitStackSize, 131057)); T(hipDeviceSetLimit(hipLimitStackSize, 262128));
  T(hipDeviceSetLimit(hipLimitStackSize, 262129)); T(hipDeviceSetLimit(hipLimitStackSize, 1 << 20));
  T(hipDeviceSetLimit(hipLimitStackSize, 1001)); V(hipDeviceGetLimit(&b.n, hipLimitStackSize), b.n);
#endif
  V(hipGetDeviceFlags(&a.u), a.u); T(hipGetDeviceFlags(nullptr)); T(hipSetDeviceFlags(3)); T(hipSetDeviceFlags(32));
  T(hipSetDeviceFlags(hipDeviceScheduleYield | hipDeviceMapHost)); V(hipGetDeviceFlags(&b.u), b.u); T(hipSetDeviceFlags(1));
  T(hipDeviceSetCacheConfig(hipFuncCachePreferL1)); T(hipDeviceSetCacheConfig(hipFuncCache_t(9)));
  V(hipDeviceGetCacheConfig((hipFuncCache_t*)&a), a.i); T(hipDeviceGetCacheConfig(nullptr));
  T(hipDeviceSetSharedMemConfig(hipSharedMemBankSizeEightByte)); T(hipDeviceSetSharedMemConfig(hipSharedMemConfig(9)));
  V(hipDeviceGetSharedMemConfig((hipSharedMemConfig*)&a), a.i); T(hipDeviceGetSharedMemConfig(nullptr));
  V(hipDeviceCanAccessPeer(&a.i, 0, 0), a.i); V(hipDeviceCanAccessPeer(&a.i, 1, 1), a.i); T(hipDeviceCanAccessPeer(&a.i, 0, 1));
  T(hipDeviceCanAccessPeer(nullptr, 0, 1)); T(hipDeviceEnablePeerAccess(0, 0)); T(hipDeviceEnablePeerAccess(0, 1));
  T(hipDeviceDisablePeerAccess(0));
  static hipCtx_t context;
  T(hipCtxPopCurrent(&context)); T(hipCtxCreate(&context, 0, 1)); T(hipCtxCreate(&context, 1, 0)); T(hipCtxPushCurrent(nullptr));
  T(hipCtxPushCurrent(context)); V(hipCtxPopCurrent((hipCtx_t*)&a), a.p == context); T(hipCtxPopCurrent(nullptr));
  T(hipCtxPopCurrent((hipCtx_t*)&a)); T(hipCtxSetCurrent(context)); T(hipCtxSetCurrent(nullptr)); T(hipCtxPopCurrent((hipCtx_t*)&b));
  V(hipCtxGetCurrent((hipCtx_t*)&a), a.p == context); T(hipCtxGetDevice(nullptr)); T(hipCtxSynchronize()); T(hipCtxDestroy(nullptr));
  T(hipDevicePrimaryCtxRetain(nullptr, 0)); T(hipDevicePrimaryCtxRetain(nullptr, 1)); T(hipDevicePrimaryCtxRelease(1));
}

// Those that follow from the chip's architecture, and not from its board or its driver.
static void properties() {
  static hipDeviceProp_t p;
  T(hipGetDeviceProperties(&p, 0));
  IS(p.gcnArchName); IS(p.major); IS(p.minor); IS(p.warpSize); IS(p.multiProcessorCount); IS(p.maxThreadsPerBlock);
  IS(p.maxThreadsDim[2]); IS(p.maxGridSize[0]); IS(p.maxGridSize[1]); IS(p.maxGridSize[2]); IS(p.sharedMemPerBlock);
  IS(p.maxSharedMemoryPerMultiProcessor); IS(p.regsPerBlock); IS(p.totalConstMem); IS(p.memPitch); IS(p.clockInstructionRate);
  IS(p.computeMode); IS(p.concurrentKernels); IS(p.canMapHostMemory); IS(p.integrated); IS(*(int*)&p.arch & 0x1ffff);
#if HIP_VERSION_MAJOR > 5
  IS(p.sharedMemPerMultiprocessor); IS(p.sharedMemPerBlockOptin); IS(p.regsPerMultiprocessor); IS(p.asyncEngineCount);
  IS(p.maxBlocksPerMultiProcessor * 1024 - p.maxThreadsPerMultiProcessor / 1024 * 1024); IS(p.deviceOverlap);
  IS(p.persistingL2CacheMaxSize == p.l2CacheSize); IS(p.canUseHostPointerForRegisteredMem); IS(p.hostRegisterSupported);
  IS(p.unifiedAddressing); IS(p.streamPrioritiesSupported); IS(p.reservedSharedMemPerBlock); IS(p.globalL1CacheSupported);
#endif
  for (int first : {0, 10000}) {  // Which attributes can be asked for.
    std::string refused;
    for (int i = first; i < first + (first ? 22 : 94); ++i) {
      if (hipDeviceGetAttribute(&a.i, hipDeviceAttribute_t(i), 0)) refused += " " + std::to_string(i);
    }
    SHOW(first ? "AMD's attributes that are refused" : "attributes that are refused", refused.substr(1));
  }
#define ATTRIBUTE(name) V(hipDeviceGetAttribute(&a.i, hipDeviceAttribute##name, 0), a.i);
  ATTRIBUTE(MaxGridDimY) ATTRIBUTE(PhysicalMultiProcessorCount) ATTRIBUTE(MaxSharedMemoryPerMultiprocessor) ATTRIBUTE(UnifiedAddressing)
  ATTRIBUTE(SharedMemPerMultiprocessor) ATTRIBUTE(TotalGlobalMem) ATTRIBUTE(MaxRegistersPerBlock) ATTRIBUTE(MaxPitch)
  ATTRIBUTE(CanUseHostPointerForRegisteredMem) ATTRIBUTE(ClockInstructionRate) ATTRIBUTE(MaxThreadsDim)
}

static void allocations() {
  T(hipMalloc((void**)nullptr, 8)); V(hipMalloc(&a.p, 0), a.n); V(hipMalloc(&a.p, size_t(1) << 50), a.n); T(hipMalloc(&a.p, SIZE_MAX));
  T(hipExtMallocWithFlags(&a.p, 8, 1)); T(hipExtMallocWithFlags(&a.p, 8, 2)); T(hipExtMallocWithFlags(&a.p, 16, 2));
  T(hipExtMallocWithFlags(&a.p, 8, 3)); T(hipExtMallocWithFlags(&a.p, 8, 4)); V(hipExtMallocWithFlags(&a.p, 8, 5), a.n);
  V(hipHostMalloc(&a.p, 0, 0), a.n); V(hipHostMalloc(&a.p, 8, 0xc0000000), a.n); T(hipHostMalloc(&a.p, 0, 0xc0000000));
  T(hipHostMalloc(&a.p, 8, 0x100)); T(hipHostMalloc(&a.p, size_t(1) << 50, 0)); T(hipHostAlloc(&a.p, 8, 7)); T(hipHostAlloc(&a.p, 8, 8));
  T(hipHostAlloc(&a.p, 8, hipHostMallocCoherent)); V(hipMallocHost(&a.p, 0), a.n); T(hipMemAllocHost(nullptr, 8));
  V(hipMallocManaged(&a.p, 0, 1), a.n); T(hipMallocManaged(&a.p, 8, 0)); T(hipMallocManaged(&a.p, 8, 2)); T(hipMallocManaged(&a.p, 8, 4));
  T(hipMallocManaged(&a.p, size_t(1) << 50, 1));
  V(hipMallocAsync(&a.p, 0, stream), a.n); T(hipMallocAsync((void**)nullptr, 8, stream)); T(hipFreeAsync(nullptr, stream));
  T(hipFreeAsync(host, stream));
  V(hipMallocPitch(&a.p, &b.n, 300, 0), b.n); V(hipMallocPitch(&a.p, &b.n, 0, 2), a.n); T(hipMallocPitch(&a.p, nullptr, 8, 2));
  T(hipMemAllocPitch(&a.p, &b.n, 0, 2, 4)); T(hipMemAllocPitch(&a.p, &b.n, 8, 2, 2)); T(hipMalloc3D(nullptr, {8, 2, 2}));
  T(hipFree(nullptr)); T(hipFree(host)); T(hipHostFree(nullptr)); T(hipHostFree(host)); T(hipFreeHost(host)); T(hipHostFree(registered));
  T((hipHostMalloc(&a.p, 8, 0), hipFree(a.p))); T((hipMalloc(&a.p, 8), hipHostFree(a.p))); T((hipMalloc(&a.p, 8), hipFreeHost(a.p)));
  T((hipMallocManaged(&a.p, 8, 1), hipHostFree(a.p))); T((hipMalloc(&a.p, 8), hipFree(a.p), hipFree(a.p)));
  T((hipMalloc(&a.p, 8), hipFreeAsync(a.p, stream)));
  T(hipHostRegister(nullptr, 8, 0)); T(hipHostRegister(host, 0, 0)); T(hipHostRegister(host, 8, 16));
  T((hipHostRegister(host + 4096, 64, 0), hipHostRegister(host + 4096, 64, 0))); T(hipHostUnregister(host + 4096));
  T(hipHostUnregister(host + 4096));
  T(hipHostUnregister(nullptr)); T(hipHostUnregister(host));
  V(hipHostGetDevicePointer(&a.p, device + 4, 0), (char*)a.p - device); T(hipHostGetDevicePointer(&a.p, host, 0));
  T(hipHostGetDevicePointer(&a.p, pinned, 1)); T(hipHostGetDevicePointer(nullptr, pinned, 0)); T(hipHostGetDevicePointer(&a.p, nullptr, 0));
  V(hipHostGetFlags(&a.u, pinned + 4), a.i); V(hipHostGetFlags(&a.u, device), a.i); V(hipHostGetFlags(&a.u, managed), a.i);
  V(hipHostGetFlags(&a.u, registered), a.i); T(hipHostGetFlags(&a.u, host)); T(hipHostGetFlags(nullptr, pinned));
  T(hipMemGetInfo(nullptr, nullptr)); T(hipMemGetInfo(&a.n, nullptr));
  V(hipMemGetAddressRange(&a.p, &b.n, device + 999), b.n); V(hipMemGetAddressRange(&a.p, &b.n, pinned + 1), a.p == pinned);
  T(hipMemGetAddressRange(&a.p, &b.n, host)); T(hipMemGetAddressRange(&a.p, &b.n, nullptr)); T(hipMemGetAddressRange(&a.p, &b.n, device + 1000));
  V(hipMemPtrGetInfo(device + 1, &a.n), a.n); T(hipMemPtrGetInfo(host, &a.n)); V(hipMemPtrGetInfo(nullptr, &a.n), a.n);
  const auto read_mostly = hipMemAdviseSetReadMostly, preferred = hipMemAdviseSetPreferredLocation;
  T(hipMemAdvise(managed, 8, read_mostly, 5)); T(hipMemAdvise(managed, 8, preferred, 5)); T(hipMemAdvise(managed, 8, preferred, -1));
  T(hipMemAdvise(managed, 0, preferred, 0)); T(hipMemAdvise(nullptr, 8, preferred, 0)); T(hipMemAdvise(managed, 1001, preferred, 0));
  T(hipMemPrefetchAsync(managed, 8, 5, 0)); T(hipMemPrefetchAsync(managed, 0, 5, 0)); T(hipMemPrefetchAsync(managed, 1001, 0, 0));
  T(hipMemPrefetchAsync(host, 8, 0, 0)); T(hipMemPrefetchAsync(managed, 8, -1, 0));
  T(hipStreamAttachMemAsync(stream, managed, 0, 4)); T(hipStreamAttachMemAsync(0, managed, 0, 4)); T(hipStreamAttachMemAsync(0, managed, 0, 1));
  T(hipStreamAttachMemAsync(stream, managed, 8, 1)); T(hipStreamAttachMemAsync(stream, managed, 1000, 3));
  T(hipStreamAttachMemAsync(stream, host, 8, 1)); T(hipStreamAttachMemAsync(stream, device, 8, 1)); T(hipStreamAttachMemAsync(stream, nullptr, 8, 1));
}

static void pointers() {
  const struct { const char* name; char* at; } kinds[] = {
      {"device", device}, {"pinned", pinned}, {"managed", managed}, {"registered", registered}, {"host", host}};
  for (auto kind : kinds) {
    auto offset = [&](void* pointer) { return pointer ? shown((char*)pointer - kind.at) : "null"; };
    SHOW(("hipPointerGetAttributes of " + shown(kind.name)).c_str(), [&] {
      hipPointerAttribute_t found = {};
      std::string name = hipGetErrorName(hipPointerGetAttributes(&found, kind.at + 4)) + 3;
      return name + " " + shown(*(int*)&found) + " " + shown(found.device) + " " + offset(found.devicePointer) + " " +
             offset(found.hostPointer) + " " + shown(found.isManaged) + " " + shown(found.allocationFlags);
    }());
    for (int which : {0, 2, 3, 4, 5, 6, 8, 9, 11, 12, 13, 15, 16, 18}) {
      SHOW(("hipPointerGetAttribute " + shown(which) + " of " + kind.name).c_str(), [&] {
        std::string name = hipGetErrorName(hipPointerGetAttribute(&a, hipPointer_attribute(which), kind.at + 4)) + 3;
        return name + " " + (which == 3 || which == 4 || which == 11 ? offset(a.p) : shown(a.n));
      }());
    }
  }
  const auto id = hipPointer_attribute(7);
  V((hipPointerGetAttribute(&a, id, device), hipPointerGetAttribute(&b, id, other)), a.u != b.u);
  T(hipPointerGetAttribute(nullptr, id, device)); T(hipPointerGetAttribute(&a, id, nullptr));
  T(hipPointerGetAttributes(nullptr, device)); T(hipPointerGetAttributes((hipPointerAttribute_t*)a.text, nullptr));
}

static hipError_t copy_3d(hipPitchedPtr to, hipPitchedPtr from, hipExtent extent, hipMemcpyKind kind, hipPos at = {}) {
  hipMemcpy3DParms given = {};
  given.dstPtr = to, given.srcPtr = from, given.extent = extent, given.kind = kind, given.dstPos = at;
  return hipMemcpy3D(&given);
}

static hipError_t copy_2d(bool to_device, void* to, size_t pitch, size_t width, size_t x = 0) {
  hip_Memcpy2D given = {};
  given.srcMemoryType = hipMemoryTypeDevice, given.srcDevice = other, given.srcPitch = 16;
  given.dstMemoryType = to_device ? hipMemoryTypeDevice : hipMemoryTypeHost, given.dstDevice = given.dstHost = to;
  given.dstPitch = pitch, given.WidthInBytes = width, given.Height = 2, given.dstXInBytes = x;
  return hipMemcpyParam2D(&given);
}

static void copies() {
  T(hipMemcpy(host, host + 8, 8, HtoH)); T(hipMemcpy(host, host + 8, 8, HtoD)); T(hipMemcpy(host, host + 8, 8, DtoH));
  T(hipMemcpy(host, host + 8, 8, DtoD)); T(hipMemcpy(host, host + 8, 8, any)); T(hipMemcpy(host, pinned, 8, HtoD));
  T(hipMemcpy(device, host, 8, DtoH)); T(hipMemcpy(device, host, 8, HtoH)); T(hipMemcpy(host, device, 8, HtoD));
  T(hipMemcpy(device, other, 8, HtoH)); T(hipMemcpy(device, host, 8, bad)); T(hipMemcpy(device, host, 0, bad));
  T(hipMemcpy(nullptr, host, 8, bad)); T(hipMemcpy(nullptr, nullptr, 0, any)); T(hipMemcpy(device, nullptr, 8, HtoD));
  T(hipMemcpy(device, host, 1001, HtoD)); T(hipMemcpy(host, device + 1, 1000, DtoH)); T(hipMemcpy(device, device, 8, DtoD));
  T(hipMemcpyAsync(device, host, 0, bad, stream)); T(hipMemcpyAsync(host, host + 8, 8, HtoD, stream));
  T(hipMemcpyWithStream(host, host + 8, 8, DtoH, stream)); T(hipMemcpyHtoD(host, host + 8, 8)); T(hipMemcpyDtoH(host, host + 8, 8));
  T(hipMemcpyDtoD(host, host + 8, 8)); T(hipMemcpyDtoD(device, host, 8)); T(hipMemcpyHtoDAsync(host, host + 8, 8, stream));
  T(hipMemcpyPeer(device, 0, other, 0, 8)); T(hipMemcpyPeer(device, 0, other, 1, 8)); T(hipMemcpyPeer(host, 0, host + 8, 0, 8));
  T(hipMemcpy2D(device, 8, host, 8, 8, 2, HtoD)); T(hipMemcpy2D(device, 4, host, 8, 8, 2, HtoD)); T(hipMemcpy2D(device, 4, host, 8, 8, 0, HtoD));
  T(hipMemcpy2D(device, 0, host, 0, 0, 2, HtoD)); T(hipMemcpy2D(nullptr, 8, host, 8, 8, 2, HtoD)); T(hipMemcpy2D(nullptr, 4, host, 8, 8, 2, HtoD));
  T(hipMemcpy2D(nullptr, 8, host, 8, 0, 2, HtoD)); T(hipMemcpy2D(device, 8, host, 8, 8, 2, bad)); T(hipMemcpy2D(device, 4, host, 8, 8, 2, bad));
  T(hipMemcpy2D(device, 8, host, 8, 8, 2, DtoH)); T(hipMemcpy2D(device, 8, host, 8, 8, 2, DtoD)); T(hipMemcpy2D(device, 8, host, 8, 8, 2, HtoH));
  T(hipMemcpy2D(host, 8, device, 8, 8, 2, HtoD)); T(hipMemcpy2D(host, 8, host + 64, 8, 8, 2, HtoD)); T(hipMemcpy2D(host, 8, host + 64, 8, 8, 2, any));
  T(hipMemcpy2D(device, 8, other, 8, 8, 2, HtoD)); T(hipMemcpy2D(device, 8, other, 8, 8, 2, DtoH)); T(hipMemcpy2D(device, 992, host, 8, 8, 2, HtoD));
  T(hipMemcpy2D(device, 993, host, 8, 8, 2, HtoD)); T(hipMemcpy2DAsync(device, 8, host, 8, 8, 0, bad, stream));
  T(hipMemcpy3D(nullptr)); T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {8, 2, 2}, HtoD)); T(copy_3d({nullptr, 8, 8, 2}, {host, 8, 8, 2}, {0, 2, 2}, HtoD));
  T(copy_3d({device, 4, 8, 2}, {host, 8, 8, 2}, {4, 2, 2}, HtoD)); T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {9, 1, 1}, HtoD));
  T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {8, 1, 1}, HtoD, {1, 0, 0})); T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {8, 2, 2}, bad));
  T(copy_3d({device, INT_MAX, 8, 2}, {host, 8, 8, 2}, {8, 1, 1}, HtoD)); T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {8, 2, 63}, HtoD));
  T(copy_3d({host + 64, 8, 8, 2}, {host, 8, 8, 2}, {8, 2, 2}, HtoD)); T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {8, 2, 2}, DtoH));
  T(copy_3d({device, 8, 8, 2}, {host, 8, 8, 2}, {8, 3, 2}, HtoD)); T(copy_3d({device, 8, 8, 0}, {host, 8, 8, 0}, {8, 3, 2}, HtoD));
  T(hipDrvMemcpy3D(nullptr)); T(copy_2d(true, device, 8, 8)); T(copy_2d(true, device, 4, 8)); T(copy_2d(true, device, 0, 8));
  T(copy_2d(true, nullptr, 8, 8)); T(copy_2d(true, nullptr, 8, 0)); T(copy_2d(true, host, 8, 8)); T(copy_2d(false, device, 8, 8));
  T(copy_2d(true, device, 8, 8, 4)); T(copy_2d(true, device, 8, 8, 990));
  T(hipMemcpyToSymbol((void*)table, host, 16, 0, HtoD)); T(hipMemcpyToSymbol((void*)table, host, 16, 0, any));
  T(hipMemcpyToSymbol((void*)table, host, 16, 0, DtoH)); T(hipMemcpyToSymbol((void*)table, host, 16, 0, HtoH));
  T(hipMemcpyToSymbol((void*)table, host, 16, 0, DtoD)); T(hipMemcpyToSymbol((void*)table, host, 0, 0, bad));
  T(hipMemcpyToSymbol((void*)table, host, 16, 4, HtoD)); T(hipMemcpyToSymbol((void*)host, host, 4, 0, HtoD));
  T(hipMemcpyToSymbol((void*)nullptr, host, 4, 0, HtoD)); T(hipMemcpyToSymbol((void*)table, nullptr, 4, 0, HtoD));
  T(hipMemcpyFromSymbol(host, (void*)table, 16, 0, any)); T(hipMemcpyFromSymbol(host, (void*)table, 16, 0, HtoD));
  T(hipMemcpyToSymbolAsync((void*)table, host, 16, 0, any, stream)); T(hipMemcpyFromSymbolAsync(host, (void*)table, 16, 0, any, stream));
  V(hipGetSymbolSize(&a.n, (void*)table), a.n); T(hipGetSymbolSize(nullptr, (void*)host)); T(hipGetSymbolAddress(&a.p, (void*)host));
  T(hipMemset(nullptr, 0, 0)); T(hipMemset(nullptr, 0, 8)); T(hipMemset(host, 0, 8)); T(hipMemset(device, 0, 1001)); T(hipMemset(pinned, 0, 8));
  T(hipMemsetD32(device, 0, 251)); T(hipMemsetD16(device + 2, 0, 499)); T(hipMemset2D(device, 8, 0, 8, 2)); T(hipMemset2D(device, 4, 0, 8, 2));
  T(hipMemset2D(device, 0, 0, 8, 2)); T(hipMemset2D(nullptr, 8, 0, 0, 2)); T(hipMemset2D(device, 8, 0, 8, 126)); T(hipMemset2D(host, 8, 0, 8, 2));
  T(hipMemset3D({device, 8, 8, 2}, 0, {8, 2, 63})); T(hipMemset3D({nullptr, 8, 8, 2}, 0, {8, 2, 2}));
}

static void streams() {
  static hipStream_t made;
  static hipEvent_t event, unused, untimed;
  auto nothing = [](hipStream_t, hipError_t, void*) {};
  T(hipStreamCreate(nullptr)); T(hipStreamCreateWithFlags(&made, 2)); T(hipStreamCreateWithPriority(&made, 1, -9));
  V(hipStreamGetPriority(made, &a.i), a.i); V(hipStreamGetFlags(made, &a.u), a.i); V(hipStreamGetFlags(0, &a.u), a.i);
  V(hipStreamGetFlags(hipStreamPerThread, &a.u), a.i); V(hipStreamGetPriority(0, &a.i), a.i); T(hipStreamGetPriority(made, nullptr));
  V(hipDeviceGetStreamPriorityRange(&a.i, &b.i), 10 * a.i + b.i); T(hipDeviceGetStreamPriorityRange(nullptr, nullptr));
  T(hipStreamDestroy(0)); T(hipStreamDestroy(hipStreamPerThread)); T(hipStreamIsCapturing(made, nullptr)); IS(hipGetStreamDeviceId(made));
  T(hipStreamAddCallback(made, nullptr, 0, 0)); T(hipStreamAddCallback(made, nothing, 0, 1));
  T(hipEventCreate(nullptr)); T(hipEventCreateWithFlags(&event, 8)); T(hipEventCreateWithFlags(&event, hipEventInterprocess));
  T(hipEventCreateWithFlags(&event, hipEventReleaseToDevice | hipEventReleaseToSystem)); T(hipEventCreateWithFlags(&event, 0x60000000));
  T(hipEventCreateWithFlags(&untimed, hipEventDisableTiming)); T(hipEventCreate(&unused)); T(hipEventCreate(&event));
  T(hipEventRecord(nullptr, 0)); T(hipEventQuery(nullptr)); T(hipEventSynchronize(nullptr)); T(hipEventDestroy(nullptr));
  T(hipEventQuery(unused)); T(hipEventSynchronize(unused)); T(hipStreamWaitEvent(made, unused, 0)); T(hipStreamWaitEvent(made, nullptr, 0));
  T(hipStreamWaitEvent(made, unused, 2));
  T((hipEventRecord(event, made), hipEventRecord(untimed, made), hipStreamSynchronize(made)));
  T(hipEventElapsedTime(nullptr, event, event)); T(hipEventElapsedTime(&a.f, nullptr, event)); T(hipEventElapsedTime(&a.f, event, unused));
  T(hipEventElapsedTime(&a.f, event, untimed)); V(hipEventElapsedTime(&a.f, event, event), a.i);
#if HIP_VERSION_MAJOR > 5
  T(hipStreamGetDevice(made, nullptr)); T(hipLaunchHostFunc(made, nullptr, 0)); T(hipStreamSynchronize(hipStreamLegacy));
  T((hipEventDestroy(unused), hipEventDestroy(unused)));
#endif
}

static void modules() {
  static hipModule_t loaded;
  static hipFuncAttributes found;
  hipFunction_t* out = (hipFunction_t*)&a;
  T(hipModuleLoad(nullptr, getenv("MODULE"))); T(hipModuleLoad(&loaded, nullptr)); T(hipModuleLoad(&loaded, "")); T(hipModuleLoad(&loaded, "absent"));
  T(hipModuleLoadData(nullptr, image)); T(hipModuleLoadData(&loaded, nullptr)); T(hipModuleLoadData(&loaded, "this is no code object, whatever else it is"));
  T(hipModuleUnload(nullptr)); T((hipModuleLoadData(&loaded, image), hipModuleUnload(loaded))); T(hipModuleUnload(loaded));
  T(hipModuleGetFunction(out, module, "absent")); T(hipModuleGetFunction(out, module, "")); T(hipModuleGetFunction(out, module, nullptr));
  T(hipModuleGetFunction(nullptr, module, "absent")); T(hipModuleGetFunction(out, nullptr, "plain")); T(hipModuleGetFunction(out, loaded, "plain"));
  V(hipModuleGetGlobal(&a.p, &b.n, module, "table"), b.n); V(hipModuleGetGlobal(&a.p, &b.n, module, "absent"), a.n);
  T(hipModuleGetGlobal(nullptr, &b.n, module, "table")); T(hipModuleGetGlobal(nullptr, nullptr, module, "table"));
  T(hipModuleGetGlobal(&a.p, &b.n, module, "")); T(hipModuleGetGlobal(&a.p, &b.n, nullptr, "table")); T(hipModuleGetGlobal(&a.p, &b.n, loaded, "table"));
  for (int which : {0, 1, 2, 3, 5, 6, 7, 8, 9, 10}) {
    SHOW(("hipFuncGetAttribute " + shown(which)).c_str(), [&] {
      std::string name = hipGetErrorName(hipFuncGetAttribute(&a.i, hipFunction_attribute(which), tiled_function)) + 3;
      return name + " " + shown(a.i);
    }());
  }
  T(hipFuncGetAttribute(nullptr, hipFunction_attribute(0), function)); T(hipFuncGetAttribute(&a.i, hipFunction_attribute(0), nullptr));
  T(hipFuncGetAttributes(nullptr, (void*)&plain)); T(hipFuncGetAttributes(&found, (void*)nullptr)); T(hipFuncGetAttributes(&found, (void*)host));
  V(hipFuncGetAttributes(&found, (void*)&bounded), found.maxThreadsPerBlock); V(hipFuncGetAttributes(&found, (void*)&wide), found.numRegs);
  V(hipFuncGetAttributes(&found, (void*)&tiled), found.maxDynamicSharedSizeBytes); IS(found.sharedSizeBytes); IS(found.constSizeBytes);
  IS(found.binaryVersion); IS(found.ptxVersion); IS(found.localSizeBytes);
  const auto lds = hipFuncAttributeMaxDynamicSharedMemorySize, carveout = hipFuncAttributePreferredSharedMemoryCarveout;
  T(hipFuncSetAttribute((void*)&tiled, lds, 45537)); T(hipFuncSetAttribute((void*)&tiled, lds, -1)); T(hipFuncSetAttribute((void*)&tiled, lds, 100));
  V(hipFuncGetAttributes(&found, (const void*)&tiled), found.maxDynamicSharedSizeBytes);
  T(hipFuncSetAttribute((void*)&tiled, carveout, 101)); T(hipFuncSetAttribute((void*)&tiled, carveout, -1));
  T(hipFuncSetAttribute((void*)&tiled, hipFuncAttribute(3), 0)); T(hipFuncSetAttribute((void*)&tiled, hipFuncAttribute(99), 0));
  T(hipFuncSetAttribute((void*)nullptr, lds, 0)); T(hipFuncSetAttribute((void*)host, lds, 0));
  T(hipFuncSetCacheConfig((void*)nullptr, hipFuncCachePreferL1)); T(hipFuncSetCacheConfig((void*)host, hipFuncCachePreferL1));
  T(hipFuncSetCacheConfig((void*)&plain, hipFuncCache_t(9))); T(hipFuncSetSharedMemConfig(nullptr, hipSharedMemBankSizeDefault));
  T(hipFuncSetSharedMemConfig(&plain, hipSharedMemConfig(9)));
#if HIP_VERSION >= 60200000
  auto status = (hipDriverProcAddressQueryResult*)&b;
  V(hipGetProcAddress("hipInit", &a.p, 600, 0, status), ((hipError_t (*)(unsigned))a.p)(1) * 10 + b.i);
  V(hipGetProcAddress("hipAbsent", &a.p, 600, 0, status), b.i); T(hipGetProcAddress("", &a.p, 600, 0, nullptr));
  T(hipGetProcAddress("hipInit", nullptr, 600, 0, nullptr)); T(hipGetProcAddress("hipInit", &a.p, 600, 7, nullptr));
  V((hipGetProcAddress("hipChooseDevice", &a.p, 500, 0, nullptr), hipGetProcAddress("hipChooseDevice", &b.p, 600, 0, nullptr)), a.p == b.p);
  T(hipGetFuncBySymbol(out, &plain)); T(hipGetFuncBySymbol(out, host)); T(hipGetFuncBySymbol(out, nullptr));
#endif
#define ACTIVE(kernel, size, lds) V(hipOccupancyMaxActiveBlocksPerMultiprocessor(&a.i, (const void*)kernel, size, lds), a.i);
  ACTIVE(&plain, 1, 0) ACTIVE(&plain, 100, 0) ACTIVE(&plain, 256, 0) ACTIVE(&plain, 1024, 0) ACTIVE(&plain, 1025, 0) ACTIVE(&plain, 0, 0)
  ACTIVE(&plain, 64, 10000) ACTIVE(&plain, 64, 65537) ACTIVE(&tiled, 64, 0) ACTIVE(&wide, 64, 0) ACTIVE(&bounded, 256, 0) ACTIVE(host, 64, 0)
#define BEST(kernel, lds, limit) V(hipOccupancyMaxPotentialBlockSize(&a.i, &b.i, (const void*)kernel, lds, limit), a.i * 10000l + b.i);
  BEST(&plain, 0, 0) BEST(&plain, 0, 100) BEST(&plain, 0, 5000) BEST(&plain, 65537, 0) BEST(&tiled, 0, 64) BEST(&wide, 0, 0) BEST(&bounded, 0, 0)
  T(hipOccupancyMaxActiveBlocksPerMultiprocessor(nullptr, (const void*)host, 64, 0)); T(hipOccupancyMaxPotentialBlockSize(&a.i, nullptr, (const void*)&plain, 0, 0));
  T(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&a.i, (const void*)&plain, 64, 0, 2));
  T(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&a.i, nullptr, 64, 0)); T(hipModuleOccupancyMaxPotentialBlockSize(&a.i, &b.i, nullptr, 0, 0));
  T(hipModuleOccupancyMaxPotentialBlockSizeWithFlags(&a.i, &b.i, function, 0, 0, 2));
}

static void *null, *arguments[] = {&null};
static hipError_t launch(void* kernel, dim3 grid, dim3 block, size_t lds = 0, void** given = arguments, hipStream_t in = 0) {
  return hipLaunchKernel((const void*)kernel, grid, block, given, lds, in);
}
static hipError_t cooperate(void* kernel, dim3 grid, dim3 block, unsigned lds = 0) {
  return hipLaunchCooperativeKernel((const void*)kernel, grid, block, arguments, lds, 0);
}
static hipError_t from_module(hipFunction_t kernel, dim3 grid, dim3 block, unsigned lds = 0, void** given = arguments, void** extra = 0) {
  return hipModuleLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, lds, 0, given, extra);
}
static hipError_t by_items(unsigned items, unsigned block) {
  return hipExtModuleLaunchKernel(function, items, 1, 1, block, 1, 1, 0, 0, arguments, 0, 0, 0, 0);
}

static void launches() {
  T(launch(&plain, 1, 64)); T(launch(&plain, 0, 64)); T(launch(&plain, 1, 0)); T(launch(&plain, 1, 2048)); T(launch(&plain, 1, {32, 33}));
  T(launch(&plain, {1, 70000}, 1)); T(launch(&plain, 1 << 22, 1024)); T(launch(&bounded, 1, 256)); T(launch(&plain, 1, 64, 65536));
  T(launch(&plain, 1, 64, 65537)); T(launch(&plain, 1, 2048, 65537)); T(launch(&plain, 0, 64, 65537));
  T(launch(nullptr, 1, 64)); T(launch(&plain, 1, 64, 0, nullptr)); T(launch(&bare, 1, 64, 0, nullptr));
  T(cooperate(&plain, 0, 64)); T(cooperate(&plain, 1, 0)); T(cooperate(&plain, 1, 2048)); T(cooperate(&plain, 1 << 20, 64));
  T(cooperate(&plain, 1, 64, 65537)); T(cooperate(nullptr, 1, 64)); T(cooperate(host, 1, 64)); T(cooperate(&bounded, 1, 256));
  T(from_module(function, 1, 64)); T(from_module(nullptr, 1, 64)); T(from_module(function, 0, 64)); T(from_module(function, 1, 0));
  T(from_module(function, 1, 2048)); T(from_module(function, {1, 70000}, 1)); T(from_module(function, 1 << 22, 1024));
  T(from_module(function, 1, 64, 65537)); T(from_module(function, 1, 64, 0, nullptr));
  static size_t size = 8;
  void *pointer = HIP_LAUNCH_PARAM_BUFFER_POINTER, *length = HIP_LAUNCH_PARAM_BUFFER_SIZE, *end = HIP_LAUNCH_PARAM_END;
  void *extra[] = {pointer, &null, length, &size, end}, *swapped[] = {length, &size, pointer, &null, end}, *endless[] = {pointer, &null, length, &size, 0};
  T(from_module(function, 1, 64, 0, nullptr, extra)); T(from_module(function, 1, 64, 0, arguments, extra));
  T(from_module(function, 1, 64, 0, nullptr, swapped)); T(from_module(function, 1, 64, 0, nullptr, endless));
  T(by_items(128, 64)); T(by_items(10, 64)); T(by_items(100, 64)); T(by_items(0, 64)); T(by_items(64, 0)); T(by_items(2048, 2048));
  T(hipExtLaunchKernel(&plain, 1, 64, arguments, 0, 0, (hipEvent_t)host, 0, 0));
  T(hipDeviceSynchronize());
}

static void last_errors() {
  T((hipSetDevice(9), hipDeviceSynchronize(), hipGetLastError())); T((hipSetDevice(9), hipPeekAtLastError(), hipGetLastError()));
  T((hipSetDevice(9), hipGetLastError(), hipGetLastError())); T((hipSetDevice(9), hipGetStreamDeviceId(0), hipGetLastError()));
  T((hipSetDevice(9), hipGetErrorString(hipSuccess), hipGetLastError()));
  IS(hipGetErrorName(hipError_t(1234))); IS(hipGetErrorString(hipError_t(1234)));
  for (int code = 0; code < 1054; ++code) {
    if (strcmp(hipGetErrorName(hipError_t(code)), "hipErrorUnknown") && HIP_VERSION_MAJOR > 5)
      SHOW(("error " + shown(code)).c_str(), shown(hipGetErrorName(hipError_t(code))) + ": " + hipGetErrorString(hipError_t(code)));
  }
}

// HIP 7 no longer checks for these.
static void destroyed_streams() {
  if (HIP_VERSION_MAJOR > 6) return;
  static hipStream_t gone;
  static hipEvent_t event;
  hipEventCreate(&event), hipStreamCreate(&gone), hipStreamDestroy(gone);
  T(hipStreamDestroy(gone)); T(hipStreamSynchronize(gone)); T(hipStreamQuery(gone)); T(hipStreamGetFlags(gone, &a.u));
  T(hipStreamGetPriority(gone, &a.i)); T(hipStreamWaitEvent(gone, event, 0)); IS(hipGetStreamDeviceId(gone)); T(hipEventRecord(event, gone));
  T(hipMemcpyWithStream(device, other, 8, DtoD, gone));
  T(hipMemcpy2DAsync(device, 8, other, 8, 8, 2, DtoD, gone)); T(hipMemPrefetchAsync(managed, 8, 0, gone)); T(hipMallocAsync(&a.p, 8, gone));
  T(hipFreeAsync(other, gone)); T(launch(&plain, 1, 64, 0, arguments, gone));
  T(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, gone, arguments, 0));
  T(hipLaunchCooperativeKernel((const void*)&plain, 1, 64, arguments, 0, gone));
}

int main() {
  if (!fread(image, 1, sizeof image, fopen(getenv("MODULE"), "rb"))) return 1;
  static struct { unsigned magic, version; void *bundle, *unused; } wrapper = {0x48495046, 1, image};
  void** binary = __hipRegisterFatBinary(&wrapper);
#define REGISTER(kernel) __hipRegisterFunction(binary, &kernel, #kernel, #kernel, -1, 0, 0, 0, 0, 0);
  REGISTER(plain) REGISTER(bare) REGISTER(bounded) REGISTER(wide) REGISTER(tiled)
  __hipRegisterVar(binary, table, "table", "table", 0, sizeof table, 0, 0);
  if (hipMalloc(&device, 1000) || hipMalloc(&other, 1000) || hipHostMalloc(&pinned, 1000, hipHostMallocMapped) ||
      hipMallocManaged(&managed, 1000, hipMemAttachGlobal) || hipHostRegister(registered, 1000, hipHostRegisterPortable) ||
      hipStreamCreate(&stream) || hipModuleLoadData(&module, image) || hipModuleGetFunction(&function, module, "plain") ||
      hipModuleGetFunction(&tiled_function, module, "tiled"))
    return 2;
  devices(), properties(), allocations(), pointers(), copies(), streams(), modules(), launches(), last_errors(), destroyed_streams();
}
