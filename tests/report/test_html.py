"""The HTML report as a file. test_browser.py opens it."""

import dataclasses
import json
import shlex
from html.parser import HTMLParser

import pytest

from tests.record import samples
from tests.report import bulk
from wavetank import cli, report
from wavetank.record import schema

LIMIT = 10_000_000


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    @property
    def data(self):
        return json.loads(next(text for text in self.texts if text.startswith('{"runs"')))


def test_a_saved_profile_gives_the_same_report(tmp_path):
    record = samples.program()
    report.save(record, tmp_path / "a.json")
    saved = report.load(tmp_path / "a.json")
    saved.save(tmp_path / "a report.HTML")
    assert saved.record == record and str(saved) == report.text(record)
    assert Parsed((tmp_path / "a report.HTML").read_text("utf-8")).data == Parsed(report.html(record)).data


@pytest.mark.parametrize(
    "text", ["</script><script>alert(1)</script>", "<!--<script>", "</title></noscript><b>"]
)
def test_no_text_adds_an_element(text):
    plain, hostile = (
        Parsed(report.html(samples.with_every_text(each, samples.program()))) for each in ("x", text)
    )
    assert hostile.tags == plain.tags
    assert hostile.data["runs"][0]["name"] == text


def test_a_name_that_is_not_unicode_can_be_saved(tmp_path):
    record = schema.Record(launches=[samples.with_every_text("caf\udce9", samples.launch())])
    report.save(record, tmp_path / "r.html")
    assert Parsed((tmp_path / "r.html").read_text("utf-8")).data["runs"][0]["name"] == "caf\udce9"


def test_a_notebook_gets_the_page_whole_in_a_sandbox():
    record = samples.with_every_text("'\"&amp;></iframe>", samples.program())
    ((tag, attributes),) = Parsed(report.SavedProfile(record)._repr_html_()).tags
    assert (tag, attributes["sandbox"], attributes["srcdoc"]) == (
        "iframe",
        "allow-scripts",
        report.html(record),
    )


def test_a_kernel_too_large_to_fit_keeps_its_hottest_instructions():
    page = report.html(schema.Record(launches=[bulk.launch(60_000)], sources=bulk.sources(200_000)))
    (run,) = Parsed(page).data["runs"]
    assert len(page.encode()) < LIMIT
    assert 0x1000 + 8 * 12_345 in run["code"]["address"]
    assert run["code_left_out"] + len(run["code"]["address"]) == 60_000 and run["code_left_out"] > 0


def test_a_long_program_stays_small_and_counts_all():
    large, (_, outline, _) = bulk.launch(3000), samples.program().launches
    launches = [dataclasses.replace(large, kernel=f"large{n}", cycles=200_000 - n) for n in range(12)]
    name = "template<" + "argument, " * 100 + ">"
    launches += [
        dataclasses.replace(outline, kernel=f"{n % 1500}{name}", start=3000 * n, instructions=n)
        for n in range(15_000)
    ]
    page = report.html(schema.Record(launches=launches, sources=bulk.sources()))
    data = Parsed(page).data
    assert len(page.encode()) < LIMIT
    assert data["program"]["calls"] == 15_012
    assert (data["runs"][0]["name"], len(data["runs"][0]["code"]["address"])) == ("large0", 3000)


def test_the_demo_offers_a_command_that_writes_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(words):
        with pytest.raises(SystemExit) as stop:
            cli.main(words)
        assert not stop.value.code
        return capsys.readouterr().out

    (offer,) = (line for line in run(["demo", "--size", "16"]).splitlines() if "--html" in line)
    assert not list(tmp_path.iterdir())
    assert (tmp_path / "demo.html").as_uri() in run(shlex.split(offer)[1:])
    runs = Parsed((tmp_path / "demo.html").read_text("utf-8")).data["runs"]
    assert sorted(run["name"] for run in runs) == ["matmul_naive", "matmul_tiled"]
    assert all(run["grid"] == [1, 1, 1] and run["what_ifs"] and run["advice"] is not None for run in runs)
