// The calls that need no compiled-in kernel. Expected results are those of AMD's API documentation.
#include <cstdint>
#include <string>
#include <vector>

#include "expect.h"

using Bytes = std::vector<unsigned char>;

static Bytes pattern(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = i * 7 + i / 251;
  return bytes;
}

static int attribute(hipDeviceAttribute_t which) {
  int value;
  OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

void properties() {
  struct { hipDeviceProp_t p; unsigned guard; } found;
  found.guard = 0xfeedface;
  const hipDeviceProp_t& p = found.p;
  OK(hipGetDeviceProperties(&found.p, 0));
  EXPECT(found.guard == 0xfeedface);
  EXPECT(attribute(hipDeviceAttributeWarpSize) == p.warpSize);
  EXPECT(attribute(hipDeviceAttributeMultiprocessorCount) == p.multiProcessorCount);
  int lds = strncmp(p.gcnArchName, "gfx950", 6) ? 64 << 10 : 160 << 10;
  EXPECT(attribute(hipDeviceAttributeMaxSharedMemoryPerBlock) == lds && p.sharedMemPerBlock == (size_t)lds);
  EXPECT(attribute(hipDeviceAttributeMaxBlockDimZ) == 1024 && p.maxThreadsDim[2] == 1024);
  EXPECT(attribute(hipDeviceAttributeComputeCapabilityMajor) == p.major);
  EXPECT(attribute(hipDeviceAttributeIsLargeBar) == 1 && p.isLargeBar && p.cooperativeLaunch && p.managedMemory);
  EXPECT(p.arch.hasDoubles && p.arch.has3dGrid && !p.arch.hasDynamicParallelism);
  int version, count;
  OK(hipRuntimeGetVersion(&version));
  OK(hipGetDeviceCount(&count));
  EXPECT(version / 10000000 == HIP_VERSION_MAJOR && count == 1);
  char name[6];
  OK(hipDeviceGetName(name, sizeof name, 0));
  EXPECT(strlen(name) == 5 && !strncmp(name, p.name, 5));
  printf("%s %d.%d wave%d %d units %d threads %zu GiB %.0f GB/s\n", p.gcnArchName, p.major, p.minor, p.warpSize,
         p.multiProcessorCount, p.maxThreadsPerMultiProcessor, p.totalGlobalMem >> 30,
         2e-6 * p.memoryClockRate * p.memoryBusWidth / 8);
}

void errors() {
  char *memory = on_device<char>(100), host[200];
  void* pointer = host;
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  EXPECT(hipPeekAtLastError() == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  EXPECT(hipMalloc((void**)nullptr, 8) == hipErrorInvalidValue);
  OK(hipDeviceSynchronize());
  EXPECT(hipGetLastError() == (HIP_VERSION_MAJOR < 7 ? hipSuccess : hipErrorInvalidValue));
  EXPECT(hipMalloc(&pointer, size_t(1) << 50) == hipErrorOutOfMemory);
  EXPECT(hipMalloc(&pointer, SIZE_MAX) == hipErrorOutOfMemory);
  EXPECT(hipMalloc(&pointer, 0) == hipSuccess && !pointer);
  EXPECT(hipMemcpy(memory, host, 101, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(host, memory + 1, 100, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(nullptr, host, 1, hipMemcpyDefault) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(memory, host, 1, hipMemcpyKind(7)) == (HIP_VERSION_MAJOR > 5 ? hipErrorInvalidMemcpyDirection : hipSuccess));
  EXPECT(hipMemcpy2D(memory, 4, host, 8, 8, 2, hipMemcpyHostToDevice) == hipErrorInvalidPitchValue);
  EXPECT(hipMemset(host, 0, 8) == hipErrorInvalidValue && hipMemset(memory, 0, 101) == hipErrorInvalidValue);
  OK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyDefault));
  EXPECT(hipFree(host) == hipErrorInvalidValue);
  OK(hipFree(nullptr));
  OK(hipFree(memory));
  EXPECT(hipFree(memory) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(host, memory, 1, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  EXPECT(hipHostUnregister(host) == hipErrorHostMemoryNotRegistered);
  EXPECT(hipStreamDestroy(nullptr) == hipErrorInvalidHandle && hipEventDestroy(nullptr) == hipErrorInvalidHandle);
  hipModule_t module;
  EXPECT(hipModuleLoad(&module, "no such file") == hipErrorFileNotFound);
  EXPECT(hipModuleLoadData(&module, "this is no code object") == hipErrorInvalidImage);
  EXPECT(hipGetErrorName(hipErrorOutOfMemory) == std::string("hipErrorOutOfMemory"));
  EXPECT(hipGetErrorString(hipErrorOutOfMemory) == std::string(HIP_VERSION_MAJOR > 5 ? "out of memory" : "hipErrorOutOfMemory"));
  for (int i = 0; i < 3; ++i) EXPECT(hipGraphicsUnregisterResource(nullptr) == hipErrorNotSupported);
}

void copies() {
  Bytes in = pattern(3 << 20), out(in.size());
  unsigned char *a = on_device<unsigned char>(in.size()), *b = on_device<unsigned char>(in.size());
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipMemcpyHtoD(a, in.data(), in.size()));
  OK(hipMemcpyAsync(b, a, in.size(), hipMemcpyDefault, stream));
  OK(hipMemcpyDtoHAsync(out.data(), b, in.size(), stream));
  OK(hipStreamSynchronize(stream));
  EXPECT(in == out);

  size_t pitch;
  unsigned char* rows;
  OK(hipMallocPitch((void**)&rows, &pitch, 30, 5));
  EXPECT(pitch == 256);
  OK(hipMemset2D(rows, pitch, 9, 30, 5));
  OK(hipMemcpy2D(rows + pitch + 2, pitch, in.data(), 11, 10, 3, hipMemcpyHostToDevice));
  hip_Memcpy2D back = {};
  back.srcMemoryType = hipMemoryTypeDevice, back.srcDevice = rows, back.srcPitch = pitch;
  back.dstMemoryType = hipMemoryTypeHost, back.dstHost = out.data(), back.dstPitch = 32, back.dstXInBytes = 1;
  back.WidthInBytes = 30, back.Height = 5;
  OK(hipMemcpyParam2D(&back));
  for (int y = 0; y < 5; ++y)
    for (int x = 0; x < 30; ++x)
      EXPECT(out[y * 32 + x + 1] == (y >= 1 && y < 4 && x >= 2 && x < 12 ? in[(y - 1) * 11 + x - 2] : 9));

  hipPitchedPtr box;
  OK(hipMalloc3D(&box, make_hipExtent(8, 6, 4)));
  OK(hipMemset3D(box, 5, make_hipExtent(8, 6, 4)));
  hipMemcpy3DParms there = {};
  there.srcPtr = make_hipPitchedPtr(in.data(), 5, 5, 4), there.srcPos = make_hipPos(1, 0, 1);
  there.dstPtr = box, there.dstPos = make_hipPos(2, 3, 1);
  there.extent = make_hipExtent(4, 3, 2), there.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3DAsync(&there, stream));
  HIP_MEMCPY3D whole = {};
  whole.srcMemoryType = hipMemoryTypeDevice, whole.srcDevice = box.ptr, whole.srcPitch = box.pitch, whole.srcHeight = 6;
  whole.dstMemoryType = hipMemoryTypeHost, whole.dstHost = out.data(), whole.dstPitch = 8, whole.dstHeight = 6;
  whole.WidthInBytes = 8, whole.Height = 6, whole.Depth = 4;
  OK(hipDrvMemcpy3D(&whole));
  for (int i = 0; i < 8 * 6 * 4; ++i) {
    int x = i % 8 - 2, y = i / 8 % 6 - 3, z = i / 48 - 1;
    bool inside = x >= 0 && x < 4 && y >= 0 && z >= 0 && z < 2;
    EXPECT(out[i] == (inside ? in[(z + 1) * 20 + y * 5 + x + 1] : 5));
  }

  OK(hipMemset(a, 0x1ff, 16));
  OK(hipMemsetD32(a + 4, -2, 2));
  OK(hipMemsetD16Async(a + 2, 0x1234, 2, stream));
  OK(hipMemsetD8(a + 15, 3, 1));
  EXPECT(fetch((uint64_t*)a) == 0xffff12341234ffff && fetch((uint64_t*)a + 1) == 0x03fffffffffffffe);
}

void pointers() {
  char *device = on_device<char>(1000), *pinned, *managed;
  OK(hipHostMalloc((void**)&pinned, 64, hipHostMallocMapped));
  OK(hipMallocManaged((void**)&managed, 64, hipMemAttachGlobal));
  hipPointerAttribute_t found;
  auto type = [&](void* pointer) {
    OK(hipPointerGetAttributes(&found, pointer));
    return *(hipMemoryType*)&found;  // HIP 6 renamed this member.
  };
  EXPECT(type(device + 5) == hipMemoryTypeDevice && found.devicePointer == device + 5 && !found.hostPointer);
  EXPECT(type(pinned) == hipMemoryTypeHost && found.hostPointer == pinned && !found.isManaged);
  EXPECT((type(managed), found.isManaged));
  void* start;
  size_t size, before, after, total;
  OK(hipMemGetAddressRange(&start, &size, device + 999));
  EXPECT(start == device && size == 1000);
  unsigned flags;
  OK(hipHostGetFlags(&flags, pinned));
  EXPECT(flags == hipHostMallocMapped);
  OK(hipMemGetInfo(&before, &total));
  OK(hipFree(device));
  OK(hipMemGetInfo(&after, &total));
  EXPECT(after == before + 1000 && after == total);  // Pinned and managed memory are the host's.
  OK(hipMalloc((void**)&device, 1000));
  OK(hipMemPrefetchAsync(managed, 64, hipCpuDeviceId, 0));
  OK(hipDeviceReset());
  OK(hipMemGetInfo(&after, &total));
  EXPECT(after == total);
}

void streams() {
  hipStream_t stream;
  int least, greatest, priority, calls = 0;
  unsigned flags;
  OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, greatest - 5));
  OK(hipStreamGetPriority(stream, &priority));
  OK(hipStreamGetFlags(stream, &flags));
  EXPECT(priority == greatest && flags == hipStreamNonBlocking);
  auto count = [](hipStream_t, hipError_t status, void* calls) { *(int*)calls += status == hipSuccess; };
  OK(hipStreamAddCallback(stream, count, &calls, 0));
  OK(hipStreamSynchronize(stream));
  OK(hipStreamQuery(hipStreamPerThread));
  EXPECT(calls == 1);
  hipEvent_t timed, untimed;
  float time;
  OK(hipEventCreate(&timed));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  EXPECT(hipEventElapsedTime(&time, timed, timed) == hipErrorInvalidHandle);
  OK(hipEventRecord(timed, stream));
  OK(hipEventRecord(untimed, stream));
  EXPECT(hipEventElapsedTime(&time, timed, untimed) == hipErrorInvalidHandle);
  EXPECT(hipEventElapsedTime(&time, timed, timed) == hipSuccess && time == 0);
  OK(hipStreamDestroy(stream));
  EXPECT(hipStreamSynchronize(stream) != hipSuccess);
}

// MODULE names a file with the kernel `scale` and the variable `bias`.
void modules() {
  FILE* file = fopen(getenv("MODULE"), "rb");
  Bytes image(1 << 20);
  EXPECT(fread(image.data(), 1, image.size(), file));
  hipModule_t from_file, from_memory;
  OK(hipModuleLoad(&from_file, getenv("MODULE")));
  OK(hipModuleLoadData(&from_memory, image.data()));
  image.assign(image.size(), 0);
  for (hipModule_t module : {from_file, from_memory}) {
    hipFunction_t scale;
    EXPECT(hipModuleGetFunction(&scale, module, "absent") == hipErrorNotFound);
    OK(hipModuleGetFunction(&scale, module, "scale"));
    hipDeviceptr_t bias;
    size_t size;
    OK(hipModuleGetGlobal(&bias, &size, module, "bias"));
    EXPECT(size == 4 && fetch((int*)bias) == 100);
    OK(hipMemsetD32(bias, 1, 1));
    struct { char factor; int* data; } packed = {3, on_device<int>(64)};
    OK(hipMemsetD32(packed.data, 2, 64));
    void* arguments[] = {&packed.factor, &packed.data};
    size = sizeof packed;
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    OK(hipModuleLaunchKernel(scale, 2, 1, 1, 32, 1, 1, 0, 0, arguments, nullptr));
    OK(hipModuleLaunchKernel(scale, 1, 1, 1, 32, 1, 1, 0, 0, nullptr, extra));
    EXPECT(fetch(packed.data) == (2 * 3 + 1) * 3 + 1 && fetch(packed.data + 63) == 2 * 3 + 1);
    OK(hipModuleUnload(module));
  }
}

int main(int, char** argv) {
  CASE(properties) CASE(errors) CASE(copies) CASE(pointers) CASE(streams) CASE(modules)
  return 64;
}
