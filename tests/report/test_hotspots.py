from tests.record import samples
from wavetank.record.schema import Instruction
from wavetank.report.hotspots import SourceLine, hottest_lines, source_text


def test_instructions_add_up_by_line():
    launch = samples.launch()
    launch.code += [
        Instruction(address=0x10C, text="s_nop 0", cycles={"issue": 3}),
        Instruction(address=0x110, text="s_nop 0", cycles={"issue": 4}, file="/src/saxpy.hip", line=0),
        Instruction(address=0x114, text="s_endpgm", file="/src/saxpy.hip", line=5),
    ]
    assert [(line.line, dict(line.cycles)) for line in hottest_lines(launch)] == [
        (4, {"issue": 1000, "vmem_wait": 8000}),
        (3, {"issue": 1000}),
        (None, {"issue": 7}),
    ]


def test_source_text_counts_lines_as_a_compiler_does():
    record = samples.record()
    record.sources["feed.hip"] = "one\n\f\nthree\n"
    assert source_text(record, SourceLine("feed.hip", 3)) == "three"
    assert source_text(record, SourceLine("feed.hip", 99)) == ""
    assert source_text(record, SourceLine("absent.hip", 2)) == ""
