"""The HTML report in headless Chromium, used as a person would: by real key presses and clicks."""

import itertools
from pathlib import Path

import pytest

from tests.record import samples
from tests.report import browser, bulk
from wavetank import report
from wavetank.record import schema, storage

pytestmark = pytest.mark.skipif(not browser.find(), reason="needs Chromium on PATH")

SELECTED = "[role=option][aria-selected=true] .text"
HOSTILE = '</script><img src=x onerror="window.hacked=1"><!-- \'${1}'


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    opened = browser.Browser(browser.find(), tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a record's report. Afterwards, the page must have raised nothing and fetched nothing."""

    def show(record=None, place="", **screen):
        record = record or schema.Record(launches=[samples.advised()], sources=samples.record().sources)
        report.save(record, tmp_path / "a report.html")
        tab.open(f"{(tmp_path / 'a report.html').as_uri()}#{place}", **screen)
        return tab

    yield show
    assert tab.problems == []
    assert [url for url in tab.requests if not url.startswith(("data:", tmp_path.as_uri()))] == []


def every_view(page):
    """Visits each view of each run, and gives its text."""
    for run in range(page.evaluate("document.querySelector('header select')?.length ?? 1")):
        if run:
            page.evaluate("document.querySelector('header select').focus()")
            page.press("ArrowDown", "Tab")
            assert page.evaluate("document.querySelector('header select').selectedIndex") == run
        for number in range(len(page.texts("[role=tab]"))):
            page.press(str(number + 1))
            (text,) = page.texts("[role=tabpanel]")
            yield text


def test_it_opens_with_the_verdict(show):
    page = show()
    assert page.texts(".verdict .value") == ["≈ 2.50 µs", "Too few waves", "Save 40%"]
    assert "Its loads are scattered. saxpy.hip:3" in page.texts(".verdict .detail")[2]
    assert "Without L0 misses 2 µs (−20.0%)" in page.texts(".card")[4]  # noqa: RUF001
    assert page.texts("tbody tr")[0] == "saxpy.hip:4 y[i] += a * x[i]; 90.0% vmem_wait"


def test_source_and_instructions_lead_to_each_other(show):
    page = show()
    page.click(".advice button")
    assert page.texts(SELECTED) == ["int i = threadIdx.x;", "v_lshlrev_b32_e32 v0, 2, v0"]
    page.press("ArrowDown", "ArrowDown")  # The link left the focus among the instructions.
    assert page.texts(SELECTED) == ["y[i] += a * x[i];", "v_fmac_f32_e32 v2, s0, v1 → 104"]
    assert page.texts(".linked .share") == ["85.0%", "5.0%"]
    assert "4 lines for 128 B First cache 75.0% hits Latency 200 cycles" in page.texts(".details")[0]
    page.press("j")
    assert page.texts(SELECTED)[1] == "s_waitcnt vmcnt(0)"
    page.click("[role=option]", "threadIdx")
    assert page.texts(".linked .text") == ["v_lshlrev_b32_e32 v0, 2, v0"]
    page.press("/", *"fmac", "Enter")
    assert page.texts(SELECTED)[1].startswith("v_fmac")


def test_tabs_follow_the_keyboard_and_the_back_button(show):
    page = show()
    page.press("Tab", "Tab", "ArrowRight", "ArrowRight")
    assert page.texts("[role=tab][aria-selected=true]") == page.texts(":focus") == ["Timeline"]
    page.evaluate("new Promise((done) => { onhashchange = () => done(); history.back(); })")
    assert page.texts("[role=tab][aria-selected=true]") == ["Source"]


def test_the_timeline_zooms_to_one_cycle_and_leads_to_the_source(show):
    page = show()
    page.click("[role=tab]", "Timeline")
    assert page.texts("output") == ["5,000 cycles (2.50 µs) in sight"]
    page.press(*["ArrowDown"] * 7, "ArrowLeft")
    assert page.texts(".selection")[0].startswith("waiting for global loads at s_waitcnt vmcnt(0) 400 cycles")
    page.press("ArrowRight", "f")
    assert page.texts(".selection")[0].startswith("s_waitcnt vmcnt(0) 1 cycle (0.50 ns) from 2,400")
    assert page.texts("output")[0].startswith("4 cycles")
    page.press("Enter")
    assert page.texts(SELECTED) == ["y[i] += a * x[i];", "s_waitcnt vmcnt(0)"]


def test_dragging_along_the_ruler_zooms_to_that_range(show):
    page = show(place="0/timeline")
    box = page.evaluate("document.querySelector('.timeline canvas').getBoundingClientRect().toJSON()")
    start, fifth = box["x"] + 180, (box["width"] - 180) / 5
    page.drag((start + fifth, box["y"] + 10), (start + 2 * fifth, box["y"] + 10))
    assert int(page.texts("output")[0].split()[0].replace(",", "")) == pytest.approx(1000, abs=10)


def test_the_figures_of_the_other_views(show):
    _, _, _, roofline, memory, banks, occupancy, registers, counters = every_view(show())
    assert "20 GFLOP/s of f32 is 25.0% of the peak. The nearest roof is that of DRAM, at 61.4%." in roofline
    assert "L0 16 KiB 1,000 75.0% 4 KiB 1.50 KiB" in memory and "16 4 25.0% 75.0% 200" in memory
    assert "Conflicts take 50.0% of the 32 cycles" in banks and "2 cycles, where 1 is the least" in banks
    assert "×2 2 3" in banks and "v1 v5" in banks  # noqa: RUF001
    assert "Now 64. With 48, 20 waves would fit." in occupancy
    assert "3 of 8 in use, first at saxpy.hip:4" in registers
    assert "valu_instructions 16" in counters


def test_a_program_lists_its_kernels_and_commands_and_opens_each(show):
    page = show(samples.program())
    assert page.texts(".verdict .value") == ["112 µs", "saxpy", "Save 50%"]
    assert [text.split(" ", 1)[1] for text in page.texts(".saving")] == ["50.8 µs", "40 µs"]
    assert page.texts("tbody tr") == [
        "saxpy toy 102 980 ns 100 µs 90.9% too few waves 40.0%",
        "mlp npu 1 10 µs 10 µs 9.1% weight stream",
        "host to device 1 4 KiB 1 µs 4.10 GB/s",
        "L2 flush 1 1 KiB 5 ns 205 GB/s",
        "decompress 1 8 KiB 500 ns 16.4 GB/s",
    ]
    page.evaluate("document.querySelector('.timeline').focus()")
    page.press(*["ArrowDown"] * 4, *["ArrowLeft"] * 3, "ArrowRight")
    assert page.texts(".selection") == [
        "L2 flush 5 ns from 3.5 µs compute queue · before present · bytes 1,024"
    ]
    page.click("td button", "mlp")
    assert page.texts(".verdict .value") == ["10 µs", "Weight stream", "614 MOP/s"]
    page.press("3")
    assert page.texts(".selection code") == ["0xf000000000000001"]


@pytest.mark.parametrize(
    "record",
    [storage.load(Path(samples.__file__).with_name("version1.json")), schema.Record()],
    ids=["version 1", "empty"],
)
def test_every_view_of_a_sparse_record_draws_and_fits_a_phone(show, record):
    page = show(record, width=380, dark=True)
    for text in every_view(page):
        assert text and not any(word in text for word in ("NaN", "undefined", "null", "Infinity"))
        assert page.evaluate(
            "[...document.querySelectorAll('html, .panel')].every((e) => e.scrollWidth <= 380)"
        )


def test_hostile_text_stays_text_in_every_view(show):
    record = samples.with_every_text(HOSTILE, samples.program())
    record.sources = {HOSTILE: f"{HOSTILE}\n" * 4}
    page = show(record)
    assert sum(HOSTILE in text for text in every_view(page)) >= 10
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_the_theme_follows_the_system_until_it_is_switched(show):
    page = show(dark=True)
    brightness = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(brightness) < 40
    page.press("t")
    assert page.evaluate(brightness) > 215


def test_20000_instructions_are_all_there_but_only_a_screenful_is_drawn(show, tmp_path):
    page = show(schema.Record(launches=[bulk.launch()], sources=bulk.sources()))
    assert (tmp_path / "a report.html").stat().st_size < 10_000_000
    assert not any("left out" in text for text in itertools.islice(every_view(page), 2))
    assert page.texts("[aria-selected=true] .address") == [f"{0x1000 + 8 * 12_345:x}"]
    page.click("[aria-selected=true]", "v_fma")
    page.press("End")
    assert page.texts(SELECTED)[0].startswith("sum4999 +=")
    assert all(every_view(page))
    assert page.evaluate("document.querySelectorAll('*').length") < 5000


def test_it_runs_in_a_notebooks_frame(tab, tmp_path):
    (tmp_path / "notebook.html").write_text(report.notebook(samples.program()), "utf-8-sig")
    tab.open((tmp_path / "notebook.html").as_uri())
    tab.drag((600, 25))  # Into the frame, whose own tree is out of reach.
    tab.press("2")
    (frame,) = tab.call("Page.getFrameTree")["frameTree"]["childFrames"]
    nodes = tab.call("Accessibility.getFullAXTree", frameId=frame["frame"]["id"])["nodes"]
    panels = [node["name"]["value"] for node in nodes if node.get("role", {}).get("value") == "tabpanel"]
    assert (panels, tab.problems) == (["Timeline"], [])
