"""wavetank npu generate: text from a language model whose linear layers run on the NPU."""

import dataclasses
import sys
import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, TextIO

from wavetank.cli.arguments.options import argument, grouped, option
from wavetank.cli.commands.npu.options import ChipFile, Overrides, ReportOptions
from wavetank.support import output_files

if TYPE_CHECKING:
    from wavetank.npu import NPU


@dataclasses.dataclass
class SamplingOptions:
    max_tokens: Annotated[
        int, option("--max-tokens", "-n", metavar="N", help="Generate at most this many tokens. Default: 40.")
    ] = 40
    temperature: Annotated[
        float,
        option(
            "--temperature", metavar="T", help="Sample at this temperature. Default: 0, the likeliest token."
        ),
    ] = 0.0
    top_k: Annotated[
        int | None,
        option(
            "--top-k", metavar="K", help="Sample among the K likeliest tokens only. Default: the model's."
        ),
    ] = None
    seed: Annotated[int, option("--seed", metavar="N", help="The seed for sampling. Default: 0.")] = 0


@grouped
def generate(
    prompt: Annotated[str, argument("PROMPT", "The text to continue; - reads it from standard input.")],
    *,
    model: Annotated[
        str,
        option(
            "--model",
            "-m",
            metavar="NAME_OR_FOLDER",
            help="On the Hugging Face hub or on disk: openai-community/gpt2.",
        ),
    ],
    bits: Annotated[int, option("--bits", metavar="8|4", help="Bits for each weight. Default: 8.")] = 8,
    chat: Annotated[
        bool, option("--chat", help="Send the prompt as a message, through the model's chat template.")
    ] = False,
    sampling: SamplingOptions,
    calibration: Annotated[
        str | None,
        option("--calibration", metavar="FILE", help="Text to calibrate with. Default: some English."),
    ] = None,
    ignore_keys: Annotated[
        list[str] | None,
        option("--ignore-key", metavar="KEY", help="Run as if the model's files did not have this key."),
    ] = None,
    chip_file: ChipFile = None,
    overrides: Overrides = None,
    views: ReportOptions,
    quiet: Annotated[bool, option("--quiet", "-q", help="Print only the text.")] = False,
) -> None:
    """Generate text with a GPT-2 or Llama-style model on the NPU."""
    from wavetank import report
    from wavetank.cli.arguments import parsing
    from wavetank.npu import NPU, chip
    from wavetank.npu.llm import LanguageModel
    from wavetank.npu.llm.source import read_exactly
    from wavetank.report.words import printable

    output_files.check(views.paths(), [chip_file, calibration])
    prompt = _read_prompt(prompt)
    npu = NPU(**vars(chip.load(chip_file, parsing.overrides(overrides))))
    text = None if calibration is None else read_exactly(calibration)
    meter = _Meter(npu)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(
            f"wavetank: {printable(str(message))}", file=sys.stderr
        )
        language_model = LanguageModel(model, bits, npu=npu, calibration=text, ignore_keys=ignore_keys or ())
        tokens = language_model.encode(prompt, chat=chat, must_fit=True)
        generated = meter.watch(language_model.generate(tokens, **dataclasses.asdict(sampling)))

    stream = sys.stderr if views.takes_stdout else sys.stdout
    lead = "" if chat else prompt
    # The prompt waits for the first token, so that it is not drawn over while it is being read.
    for piece in language_model.stream(tokens, generated):
        print(printable(lead + piece, keep="\n\t"), end="", file=stream, flush=True)
        lead = ""
    print(printable(lead, keep="\n\t"), file=stream)
    if len(meter.cycles) < sampling.max_tokens and len(tokens) + len(meter.cycles) > language_model.context:
        print(
            f"wavetank: stopped at the end of the context, {language_model.context:,} tokens", file=sys.stderr
        )

    record = npu.profile(f"{model}, {bits}-bit").record
    figures = meter.figures(len(tokens))
    record.npu_runs[0].counters |= figures
    views.write(record)
    if not quiet:
        print(file=stream)
        report.show(record, stream)
        _summarise(figures, meter.wall_rate(), stream)


def _read_prompt(argument: str) -> str:
    from wavetank.npu import ModelError
    from wavetank.npu.llm.source import decode_exactly
    from wavetank.support import files

    if argument != "-":
        return argument
    data = sys.stdin.buffer.read(files.MAX_TEXT_BYTES + 1)
    if len(data) > files.MAX_TEXT_BYTES:
        raise ModelError(f"the prompt has more than {files.MAX_TEXT_BYTES:,} bytes, which no context holds")
    return decode_exactly(data, "the prompt").removesuffix("\n")


class _Meter:
    """Notes both clocks as each token appears."""

    def __init__(self, npu: "NPU") -> None:
        self.npu = npu
        self.cycles: list[int] = []
        self.times: list[float] = []

    def watch(self, tokens: Iterator[int]) -> Iterator[int]:
        for token in tokens:
            self.cycles.append(self.npu.cycles)
            self.times.append(time.perf_counter())
            yield token

    def figures(self, prompt_tokens: int) -> dict[str, float]:
        hertz, later = self.npu.chip.clock_mhz * 1e6, len(self.cycles) - 1
        figures = {
            "prompt_tokens": prompt_tokens,
            "generated_tokens": len(self.cycles),
            "first_token_seconds": self.cycles[0] / hertz,
        }
        if later:
            figures["tokens_per_second"] = later * hertz / (self.cycles[-1] - self.cycles[0])
        return figures

    def wall_rate(self) -> float:
        return (len(self.times) - 1) / (self.times[-1] - self.times[0] or 1)


def _summarise(figures: dict[str, float], wall_rate: float, stream: TextIO) -> None:
    from wavetank.report import words

    prompt, first = (
        words.counted(figures["prompt_tokens"], "token"),
        words.duration(figures["first_token_seconds"]),
    )
    lines = [f"The prompt ({prompt}) took {first} of simulated time to the first new token."]
    if rate := figures.get("tokens_per_second"):
        rest = words.counted(figures["generated_tokens"] - 1, "more token")
        lines.append(f"{rest} came at {words.significant(rate)} simulated tokens a second.")
    lines.append("Host time (attention, normalisation, activations and sampling) is left out.")
    if rate:
        lines.append(
            f"The simulator itself ran at {words.significant(wall_rate)} tokens a wall-clock second."
        )
    print("", *lines, sep="\n", file=stream)
