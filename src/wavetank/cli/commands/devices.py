"""wavetank devices."""

from typing import TYPE_CHECKING, Annotated

from wavetank.cli.arguments import options, parsing
from wavetank.cli.views import outputs
from wavetank.support import output_files

if TYPE_CHECKING:
    from wavetank.chips import Chip


def devices(
    name: Annotated[
        str | None, options.argument("CHIP", "A preset or a chip file, to show every key of.")
    ] = None,
    overrides: options.Overrides = None,
    json: options.Json = None,
) -> None:
    """List the preset chips, or print one chip's keys as a chip file."""
    from wavetank import chips

    keys = parsing.overrides(overrides)
    if keys and name is None:
        raise parsing.UsageError("--set needs a chip to change: wavetank devices rx5700xt --set cus=20")
    output_files.check([outputs.json_report(json)], [name])
    chosen = [chips.load(item, **keys) for item in (chips.presets() if name is None else [name])]
    outputs.write_json(json, "devices", {"devices": [chip.as_dict() for chip in chosen]})
    if json == outputs.STDOUT:
        return
    if name is None:
        _list(chosen)
    else:
        print(_chip_file(chosen[0]))


def _list(presets: "list[Chip]") -> None:
    from wavetank.report import words
    from wavetank.report.page import Column, Page

    page = Page()
    page.table(
        [Column("preset", style="bold"), Column("target"), Column("chip", least=14, wrap=True)]
        + [Column(title, right=True) for title in ("CUs", "MHz", "L2", "GB/s")],
        (
            (
                chip.name,
                chip.target,
                chip.description,
                str(chip.cus),
                words.number(chip.clock_mhz),
                words.size(chip.dies * chip.l2_kib << 10),
                words.number(round(chip.dram_gbps)),
            )
            for chip in presets
        ),
    )
    page.gap()
    page.paragraph("Choose one with --device. 'wavetank devices NAME' prints all its keys.", "dim")
    page.show()


def _chip_file(chip: "Chip") -> str:
    from wavetank.chips.loading import FORMAT
    from wavetank.chips.schema import RULES

    # A changed copy must not keep its original's name, nor its claim to be validated.
    labels = ("name", "validation")
    keys = chip.as_dict()
    lines = [f"# {key}: {keys.pop(key)}" for key in labels] + [f"format = {FORMAT}"]
    for key, value in keys.items():
        text = f"{key} = {hex(value) if RULES[key].is_mask else _toml(value)}"
        lines.append(f"{text:34}  # {RULES[key].doc}")
    return "\n".join(lines)


def _toml(value: object) -> str:
    import json

    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    # JSON spells a character past U+FFFF as two escapes, which TOML does not accept.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isascii() else f"\\U{ord(char):08x}" for char in text)
