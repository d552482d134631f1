"""A whole program may read past an allocation within its page, except under check."""

import pytest

from wavetank.frontends import hip

KERNEL = """__global__ void total(int* out, int* in, int count, int writes) {
  for (int i = threadIdx.x; i < count; i += 64) writes ? in[i] = 0 : atomicAdd(out, in[i]);
}"""
PROGRAM = f"""#include <hip/hip_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <vector>
{KERNEL}
int main(int, char** words) {{
  int *in, *out, sum = 0;
  std::vector<int> ones(1000, 1);
  hipMalloc(&in, 4000), hipMalloc(&out, 4), hipMemset(out, 0, 4);
  hipMemcpy(in, ones.data(), 4000, hipMemcpyHostToDevice);
  for (int round = 0; round < 2; round++) total<<<1, 64>>>(out, in, atoi(words[1]), atoi(words[2]));
  hipMemcpy(&sum, out, 4, hipMemcpyDeviceToHost);
  printf("%d\\n", sum);
}}"""
SCRIPT = f"""import sys, numpy as np, wavetank as wt
launch, out = wt.Device().compile({KERNEL!r}, lang="hip")["total"][1, 64], np.zeros(1, np.int32)
for _ in range(2):
    launch(out, np.ones(1000, np.int32), *map(int, sys.argv[1:]))
print(out[0])
"""
NOTICE = "such reads work within the last page"


@pytest.fixture(scope="module", params=["hip", "python"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("overreads") / ("main.hip" if request.param == "hip" else "main.py")
    path.write_text(PROGRAM if request.param == "hip" else SCRIPT)
    return hip.build_program([path], "gfx1010") if request.param == "hip" else path


@pytest.mark.parametrize("mode", ["run", "profile"])
def test_it_works_with_one_notice(run, program, mode):
    ran = run(program, "1024", "0", mode=mode)
    assert (ran.status, ran.out, ran.err.count(NOTICE)) == (0, "2000\n", 1)
    assert not ran.tally.faults


def test_its_twin_gets_no_notice(run, program):
    ran = run(program, "1000", "0")
    assert (ran.out, ran.err.count(NOTICE)) == ("2000\n", 0)


@pytest.mark.parametrize(("count", "writes", "words"), [("1025", "0", "read"), ("1001", "1", "write")])
def test_the_next_page_and_writes_fault(run, program, count, writes, words):
    ran = run(program, count, writes)
    assert f"out-of-bounds 4-byte {words}" in ran.err + "".join(ran.tally.faults)


def test_check_reports_it(run, program):
    ran = run(program, "1024", "0", mode="check")
    assert [(each.kind, each.offset) for each in ran.tally.findings] == [("out-of-bounds", 4000)]
    assert NOTICE not in ran.err
