"""The effects of every opcode against LLVM's records of it."""

import pytest

from conformance.test_decode import DATA, RECORDED, records
from wavetank import isa
from wavetank.isa.effects import Access, Operation

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/isa")

# Whether LLVM says that it may load, and that it may store.
MAY = {Access.LOAD: (True, False), Access.STORE: (False, True), Access.ATOMIC: (True, True)}


def decoded(target):
    for record in records(target) + records(f"{target}.forms"):
        if "llvm" in record:
            yield record, isa.decode(bytes.fromhex(record["example_hex"]), 0, target)


@pytest.mark.parametrize("target", RECORDED)
def test_loads_stores_and_atomics_are_llvms(target):
    wrong = set()
    for record, instruction in decoded(target):
        effects = instruction.effects
        theirs = record["may_load"], record["may_store"]
        if effects.touches_memory:
            agrees = theirs == ((True, True) if effects.direct_lds else MAY[effects.access])
        else:
            # LLVM also marks what has other side effects, but no arithmetic.
            agrees = not any(theirs) or not effects.type
        if not agrees:
            wrong.add((instruction.mnemonic, theirs))
    assert not wrong


@pytest.mark.parametrize("target", RECORDED)
def test_a_destination_that_llvm_ties_to_a_source_is_read_or_partial(target):
    wrong = set()
    for record, instruction in decoded(target):
        is_tied = "=" in record["constraints"] and "$old" not in record["constraints"]
        places = {(each.kind, each.number) for each in instruction.writes}
        is_read = any(
            (each.kind, each.number) in places and each.role != "addr" for each in instruction.reads
        )
        effects = instruction.effects
        if is_tied and places and not (is_read or effects.partial or effects.operation is Operation.SWAP):
            wrong.add((instruction.mnemonic, record["constraints"]))
    assert not wrong
