import wavetank as wt


def test_advice_rebuilds_with_the_options_as_they_were():
    defines, flags = {"A": 1}, ["-DB=1"]
    module = wt.Device().compile(
        "__global__ void k(int* o) { *o = A + B; }", "hip", defines=defines, flags=flags
    )
    defines["A"], flags[0] = 2, "-DB=2"
    assert module.recompile().data == module.codes[0].data
