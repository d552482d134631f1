"""What the occupancy command works out and prints for one kernel."""

from typing import NamedTuple

from wavetank import chips
from wavetank.report import words
from wavetank.report.page import ACCENT, Column, Page
from wavetank.support.errors import LaunchError


class Case(NamedTuple):
    kernel: str | None
    group_size: int
    wave_size: int
    wgp_mode: bool
    vgprs: int  # In each file, where AGPRs have their own.
    sgprs: int
    lds_bytes: int

    def on(self, chip: chips.Chip) -> chips.Occupancy:
        try:
            return chips.occupancy(
                chip,
                wave=self.wave_size,
                wgp_mode=self.wgp_mode,
                vgprs=self.vgprs * chip.vgpr_files,
                sgprs=self.sgprs,
                lds_bytes=self.lds_bytes,
                group_size=self.group_size,
            )
        except LaunchError as error:
            raise LaunchError(f"{self.kernel}: {error}" if self.kernel else str(error)) from None


def show(chip: chips.Chip, results: list[tuple[Case, chips.Occupancy]]) -> None:
    page = Page()
    for case, result in results:
        page.title(case.kernel or "Occupancy", f"on {chip.name} ({chip.target})")
        _summary(page, chip, case, result)
        _limits(page, chip, case, result)
    page.show()


def _summary(page: Page, chip: chips.Chip, case: Case, result: chips.Occupancy) -> None:
    unit = "WGP" if case.wgp_mode else "CU"
    group = (
        f"{words.counted(case.group_size, 'work-item')} in {words.counted(result.waves_per_group, 'wave')}"
    )
    resident = f"{words.counted(result.groups_per_unit, 'workgroup')} per {unit}"
    rows = [
        ("Occupancy", words.occupancy(result.waves_per_simd, result.max_waves_per_simd, result.limiter)),
        ("", words.counted(result.threads_per_lane, "thread") + " per lane"),
        ("Workgroup", f"{group}, wave{case.wave_size}" + (f", {unit} mode" if chip.has("wgp") else "")),
        ("Resident", f"{resident}, {result.resident_groups:,} on the chip"),
    ]
    if step := _next_step(chip, case, result):
        rows.append(("Next step", step))
    page.facts(rows)


def _limits(page: Page, chip: chips.Chip, case: Case, result: chips.Occupancy) -> None:
    # RDNA gives every wave all its SGPRs, so their number says nothing there.
    used = {
        "vgprs": f"{case.vgprs} per wave" + (", and as many AGPRs" if chip.vgpr_files > 1 else ""),
        "sgprs": f"{case.sgprs} per wave" if chip.sgprs_per_simd and case.sgprs else "",
        "lds": f"{words.size(case.lds_bytes)} per workgroup",
    }
    page.heading("Waves per SIMD that each resource allows")
    page.table(
        [Column(), Column(), Column(right=True), Column(style="dim", least=10)],
        (
            (
                words.resource(name),
                page.bar(
                    limit / result.max_waves_per_simd, 20, "yellow" if name == result.limiter else ACCENT
                ),
                str(limit),
                used.get(name, ""),
            )
            for name, limit in result.limits.items()
        ),
    )


def _next_step(chip: chips.Chip, case: Case, result: chips.Occupancy) -> str:
    """The smallest cut in the limiting resource that lets more waves in."""
    field, step = {"vgprs": ("vgprs", 1), "sgprs": ("sgprs", 1), "lds": ("lds_bytes", chip.lds_granule)}.get(
        result.limiter, ("", 0)
    )
    for amount in range(getattr(case, field) // step * step, 0, -step) if field else ():
        waves = case._replace(**{field: amount}).on(chip).waves_per_simd  # type: ignore[arg-type]
        if waves > result.waves_per_simd:
            what = f"{amount:,} bytes of LDS" if field == "lds_bytes" else f"{amount} {words.resource(field)}"
            return f"{what} or fewer would allow {waves} waves per SIMD"
    return ""
