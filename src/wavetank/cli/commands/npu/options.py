"""What `wavetank npu run` and `wavetank npu generate` share: the chip, and the views of the profile."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from wavetank.cli.arguments.options import Html, Json, Trace, option
from wavetank.cli.views import outputs
from wavetank.support.errors import FileError
from wavetank.support.output_files import Output

if TYPE_CHECKING:
    from wavetank.record.schema import Record

ChipFile = Annotated[
    str | None,
    option("--chip", "--device", "-d", metavar="FILE", help="An NPU chip file; see: wavetank npu chip."),
]
Overrides = Annotated[
    list[str] | None, option("--set", metavar="KEY=VALUE", help="Override a key of the chip: lanes=8.")
]


@dataclass
class ReportOptions:
    json: Json = None
    trace: Trace = None
    html: Html = None

    @property
    def takes_stdout(self) -> bool:
        return self.json == outputs.STDOUT

    def paths(self) -> list[Output]:
        if self.trace is not None and not self.trace.lower().endswith(".pftrace"):
            raise FileError(f"cannot write {self.trace}: the name of a trace must end in .pftrace")
        return outputs.profile_paths(self.json, self.trace, self.html)

    def write(self, record: "Record") -> None:
        outputs.write_profile(record, self.json, self.trace, self.html)
