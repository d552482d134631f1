from dataclasses import replace

from wavetank import report
from wavetank.record import storage
from wavetank.record.schema import Operator, Record
from wavetank.record.tally import MAX_OPERATORS, Tally
from wavetank.report import model

PRODUCT = Operator(
    name="aten::mm",
    ran_as="stand-in",
    module="Net.layers.*.up",
    phase="forward",
    seconds=3e-6,
    arithmetic=600,
)
WORK = [
    PRODUCT,
    replace(PRODUCT, phase="backward", seconds=5e-6, arithmetic=1200),
    Operator(name="aten::cumsum", ran_as="host", module="Net", phase="forward", calls=7, arithmetic=200),
    Operator(name="mine", ran_as="kernel", phase="optimizer", seconds=2e-6),
]


def test_a_module_has_its_submodules_work_and_a_list_has_no_row():
    rows = [
        (part.name, part.depth, part.forward, part.backward, part.host_calls)
        for part in model.by_module(WORK)
    ]
    assert rows == [
        ("Net", 0, 3e-6, 5e-6, 7),
        ("Net.layers.*", 1, 3e-6, 5e-6, 0),
        ("Net.layers.*.up", 2, 3e-6, 5e-6, 0),
        ("(optimizer)", 0, 0, 0, 0),
    ]


def test_the_hosts_share_and_the_stand_ins_are_told_also_from_a_saved_profile():
    text = " ".join(report.text(storage.from_json(storage.to_json(Record(operators=WORK)))).split())
    assert (
        "7 calls of cumsum, with 10.0% of the arithmetic" in text and "stand-ins for AMD's libraries" in text
    )
    assert "mm 3.00 µs 5.00 µs 8.00 µs 80.0% 1,800" in text


def test_a_tally_keeps_a_limited_number_of_rows_and_loses_no_work():
    tally = Tally()
    for number in range(2 * MAX_OPERATORS):
        tally.add_operator(replace(PRODUCT, module=f"Net.layer{number}"))
    assert len(tally.record.operators) == MAX_OPERATORS + 1
    assert model.summed("", tally.record.operators).arithmetic == 2 * MAX_OPERATORS * 600
