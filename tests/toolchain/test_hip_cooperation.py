"""Coordinates, shuffles, votes, barriers, atomics, cooperative groups, printf and assert."""

import ml_dtypes
import numpy as np
import pytest

import wavetank as wt
from tests.toolchain.device import build, check, on

N = 128
ITEM = np.arange(N)
VALUES = np.random.default_rng(0).integers(-99, 99, N).astype("i4")
WAVES = ("rx5700xt", 32), ("rx5700xt", 64), ("rx7900xtx", 64), ("rx9070xt", 64), ("vega64", 64)


def per_group(size, function, values=VALUES):
    """A function of each run of `size` values, given to every member."""
    return np.concatenate([np.broadcast_to(function(row), size) for row in values.reshape(-1, size)])


def mask(bits):
    return np.uint64(sum(1 << int(lane) for lane in np.flatnonzero(bits))).astype("i8")


@pytest.mark.parametrize("version", [4, 6])
@on(("rx5700xt", 32), ("mi300x", 64))
def test_coordinates(chip, version):
    text = """__global__ void k(uint3* out) {
      auto grid = cooperative_groups::this_grid();
      uint3* own = out + 4 * grid.thread_rank();
      own[0] = threadIdx, own[1] = blockIdx, own[2] = dim3(blockDim);
      own[3] = {gridDim.x, gridDim.y, gridDim.z};
    }"""
    out = np.zeros((4, 3, 2, 2, 3, 5, 4, 3), "u4")
    build(chip, text, cuda=True, flags=[f"-mcode-object-version={version}"])["k"][(2, 3, 4), (5, 3, 2)](out)
    where = np.moveaxis(np.indices(out.shape[:6]), 0, -1)
    assert (out[..., 0, :] == where[..., :2:-1]).all()
    assert (out[..., 1, :] == where[..., 2::-1]).all()
    assert (out[..., 2:, :] == [[5, 3, 2], [2, 3, 4]]).all()


@on(*WAVES)
def test_shuffles(chip):
    wave, v = chip[1], VALUES
    lane, first = ITEM % wave, ITEM - ITEM % wave
    expected = {
        "warpSize + __lane_id()": wave + lane,
        "__shfl(v, warpSize - 1)": v[first + wave - 1],
        "__shfl(v, v)": v[first + v % wave],
        "__shfl(v, 11, 8)": v[ITEM // 8 * 8 + 3],
        "__shfl_up(v, 3)": v[np.where(lane < 3, ITEM, ITEM - 3)],
        "__shfl_up_sync(~0ull, v, 1, 4)": v[np.where(lane % 4, ITEM - 1, ITEM)],
        "__shfl_down(v, 20)": v[np.where(lane + 20 < wave, ITEM + 20, ITEM)],
        "__shfl_down_sync(~0ull, v, 2, 16)": v[np.where(lane % 16 < 14, ITEM + 2, ITEM)],
        "__shfl_xor(v, warpSize / 2 + 1)": v[ITEM ^ (wave // 2 + 1)],
        "__shfl_xor(v, 4, 4)": v[np.where(lane & 4, ITEM ^ 4, ITEM)],
        "__shfl_xor(v * 1e10, 1)": v[ITEM ^ 1] * 1e10,
        "__shfl_xor(short(v), 2)": v[ITEM ^ 2],
        "i % 3 ? -1 : __shfl(v, (warpSize - 1) / 3 * 3 + (3 - (i - __lane_id()) % 3) % 3 - 3)": np.where(
            ITEM % 3, -1, v[first + (wave - 1) // 3 * 3 + (3 - first % 3) % 3 - 3]
        ),
    }
    check(chip, expected, "i8", v=v)


@on(*WAVES)
def test_votes_and_reductions(chip):
    wave, v = chip[1], VALUES
    odd = ITEM % 2 == 1
    expected = {
        "__ballot(v > 0)": per_group(wave, lambda row: mask(row > 0)),
        "__lane_id() / 4 == 1 ? __ballot_sync(0xf0ull, v > 0) : 0": (ITEM % wave // 4 == 1)
        * per_group(wave, lambda row: mask(row > 0) & 0xF0),
        "__any(i == 70) + 2 * __all(i < 64)": (ITEM // wave == 70 // wave) + 2 * (ITEM < 64),
        "__lane_id() < 2 ? __all_sync(3ull, __lane_id() < 2) : 1": 1,
        "i % 2 ? __activemask() : 0": odd * mask(odd[:wave]),
        "__match_any(v & 3)": per_group(wave, lambda row: [mask(row & 3 == own & 3) for own in row]),
        "(__match_all(i / 64 * 0.5, &same), same) + 2 * (__match_all(v, &same), same)": 1,
        "__reduce_add_sync(~0ull, v)": per_group(wave, np.sum),
        "i % 2 ? __reduce_min_sync(__activemask(), v) : 0": odd
        * per_group(wave, lambda row: row[1::2].min()),
        "__syncthreads_count(v > 0)": (v > 0).sum(),
        "__syncthreads_or(i == 100) + 2 * __syncthreads_and(i != 100) + 4 * __syncthreads_and(1)": 5,
    }
    check(chip, expected, "i8", setup="int same", v=v)


@on(*WAVES[:2], ("mi210", 64))
def test_cooperative_groups(chip):
    wave, v = chip[1], VALUES
    setup = """auto block = cg::this_thread_block(); auto tile = cg::tiled_partition<8>(block);
    cg::thread_block_tile<WAVE> whole = cg::tiled_partition<WAVE>(block);
    auto same = cg::binary_partition(whole, v > 0);
    __shared__ int shared[128]; shared[i] = v; cg::thread_group erased = block; cg::sync(erased)"""

    def among_peers(function):
        return per_group(
            wave,
            lambda row: [
                function(row[(row > 0) == (x > 0)], ((row > 0) == (x > 0))[:at].sum())
                for at, x in enumerate(row)
            ],
        )

    expected = {
        "shared[block.size() - 1 - block.thread_rank()]": v[::-1],
        "tile.thread_rank() + 10 * tile.meta_group_rank() + 1000 * tile.meta_group_size()": ITEM % 8
        + ITEM // 8 * 10
        + 16000,
        "tile.shfl(v, 2)": per_group(8, lambda row: row[2]),
        "tile.shfl_down(v, 3)": v[np.where(ITEM % 8 < 5, ITEM + 3, ITEM)],
        "tile.ballot(v > 0)": per_group(8, lambda row: mask(row > 0)),
        "tile.any(v > 80)": per_group(8, lambda row: (row > 80).any()),
        "cg::reduce(whole, v, cg::greater<int>())": per_group(wave, np.max),
        "cg::inclusive_scan(tile, v)": per_group(8, np.cumsum),
        "cg::exclusive_scan(whole, v)": per_group(wave, np.cumsum) - v,
        "cg::tiled_partition(block, 4).thread_rank()": ITEM % 4,
        "cg::tiled_partition<2>(tile).meta_group_rank()": ITEM % 8 // 2,
        "same.thread_rank() + 100 * same.size()": among_peers(lambda peers, rank: rank + 100 * len(peers)),
        "same.ballot(v & 1)": among_peers(lambda peers, rank: mask(peers & 1)),
        "cg::reduce(same, v, cg::plus<int>())": among_peers(lambda peers, rank: peers.sum()),
        "v > 0 ? cg::coalesced_threads().shfl(v, 1) : 0": (v > 0) * among_peers(lambda peers, rank: peers[1]),
        "cg::labeled_partition(whole, i % 4).meta_group_rank()": ITEM % 4,
    }
    check(chip, expected, "i8", setup=setup.replace("WAVE", str(wave)), cuda=True, v=v)


@on(("rx5700xt", 32), ("rx590", 64), ("rx7900xtx", 32), ("mi300x", 64), ("rx9070xt", 32), ("mi355x", 64))
def test_atomics(chip):
    text = """__global__ void k(const int* values, int* n, unsigned* u, unsigned long long* big, float* f,
                                double* d, half* h, __hip_bfloat162* b) {
      extern __shared__ int local[];
      int i = blockIdx.x * blockDim.x + threadIdx.x, v = values[i];
      if (threadIdx.x == 0) *local = 0;
      __syncthreads();
      atomicAdd(local, v);
      __syncthreads();
      if (threadIdx.x == 0) atomicAdd_system(n, *local);
      atomicSub(n + 1, v), atomicMin(n + 2, v), atomicMax(n + 3, v), atomicXor(n + 4, v);
      atomicOr(n + 5, 1 << i % 9);
      if (atomicCAS(n + 6, 0, 5) == 0) atomicAdd(n + 7, 1);
      atomicAdd(n + 8, atomicExch(n + 9, 1));
      atomicInc(u, 9), atomicDec(u + 1, 9), atomicMax(u + 2, v);
      atomicAdd(big, 1ull << 40);
      atomicAdd(f, v), unsafeAtomicAdd(f + 1, 0.5f), atomicMax(f + 2, v), atomicMin(f + 3, v);
      __threadfence();
      atomicAdd(d, v * 0.25);
      atomicAdd(h + i % 2, 1);
      atomicAdd(b, __floats2bfloat162_rn(1, -2));
    }"""
    v = VALUES
    n, u, big, f, d, h, b = arrays = [
        np.zeros(size, dtype)
        for size, dtype in [
            (10, "i4"),
            (3, "u4"),
            (1, "u8"),
            (4, "f4"),
            (1, "f8"),
            (2, "f2"),
            (2, ml_dtypes.bfloat16),
        ]
    ]
    build(chip, text, cuda=True)["k"][2, N // 2, 4](v, *arrays)
    assert n.tolist() == [v.sum(), -v.sum(), v.min(), v.max(), np.bitwise_xor.reduce(v), 511, 5, 1, N - 1, 1]
    assert u.tolist() == [N % 10, -N % 10, v.astype("u4").max()]
    assert big.tolist() == [N << 40]
    assert f.tolist() == [v.sum(), N / 2, v.max(), v.min()]
    assert (d.tolist(), h.tolist(), b.tolist()) == ([v.sum() / 4], [N / 2] * 2, [N, -2 * N])


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@on(("rx5700xt", 32), ("rx590", 64), ("mi300x", 64))
def test_a_grid_synchronises(libraries, chip, level):
    text = """__global__ void k(int* first, int* second) {
      auto grid = cooperative_groups::this_grid();
      first[grid.thread_rank()] = grid.thread_rank();
      grid.sync();
      second[grid.thread_rank()] = first[grid.size() - 1 - grid.thread_rank()];
    }"""
    first, second = np.zeros((2, 256), "i4")
    build(chip, text, flags=[level])["k"][4, 64](first, second)
    assert second.tolist() == list(range(255, -1, -1))


@pytest.mark.parametrize("flags", [[], ["-O0", "-mcode-object-version=4"]])
@on(("rx5700xt", 32), ("mi300x", 64))
def test_printf_and_assert(chip, flags, capfd):
    text = """__global__ void k(int limit) {
      if (threadIdx.x == 2) std::printf("%s %u %.1f\\n", "item", threadIdx.x, 0.5f);
      assert(threadIdx.x < limit);
    }"""
    launch = build(chip, text, flags=flags)["k"][1, 4]
    launch(4)
    assert capfd.readouterr().out == "item 2 0.5\n"
    with pytest.raises(wt.KernelFault, match=r"source\.hip:8") as caught:
        launch(3)
    assert "assertion `threadIdx.x < limit' failed" in "".join(capfd.readouterr()) + str(caught.value)


@on(("rx5700xt", 32))
def test_virtual_functions(chip):
    text = """struct Shape { __device__ virtual int sides() = 0; __device__ virtual ~Shape() {} };
    struct Square : Shape { __device__ int sides() override { return 4; } };
    struct Triangle : Shape { __device__ int sides() override { return 3; } };
    __global__ void k(int* out) {
      Square square; Triangle triangle; Shape* shapes[] = {&square, &triangle};
      out[threadIdx.x] = shapes[out[threadIdx.x]]->sides();
    }"""
    out = np.array([0, 1, 1, 0], "i4")
    build(chip, text)["k"][1, 4](out)
    assert out.tolist() == [4, 3, 3, 4]


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@on(("rx590", 64))
def test_a_called_function_can_pass_on_the_address_of_a_local(chip, level):
    text = """__device__ __noinline__ void set(int* place) { *place = 3; }
    __device__ __noinline__ int get() { int local; set(&local); return local; }
    __global__ void k(int* out) { *out = get(); }"""
    out = np.zeros(1, "i4")
    build(chip, text, flags=[level])["k"][1, 1](out)
    assert out[0] == 3
