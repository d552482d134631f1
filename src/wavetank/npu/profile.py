"""An NPU's totals as the record that every view draws."""

import itertools
from collections import Counter
from collections.abc import Mapping

from wavetank import report
from wavetank.npu.isa.disassembler import describe
from wavetank.npu.sim import timing
from wavetank.npu.sim.core import Core
from wavetank.npu.sim.costs import ISSUE_CYCLES, Costs
from wavetank.npu.sim.counters import LayerLabel, TimedInstruction, Totals
from wavetank.record import schema
from wavetank.support import files

UNNAMED = "(no layer)"
VALIDATION = "Cycles are estimates from design figures, and are not calibrated against hardware."
HOST_TIME = "Host time is left out."

_COUNTERS = (
    "gemv",
    "gemm",
    "memcpy",
    "memset",
    "weight_bytes",
    "bytes_from_host",
    "bytes_to_host",
    "bytes_within_l2",
)
_REASONS = {
    timing.ARRAY: "GEMM, bound by the systolic array",
    timing.LANES: "GEMV, bound by the vector lanes",
    timing.STREAM: "waiting on the weight stream",
    timing.TRAFFIC: "bound by L2's compute port",
    timing.COPIES: "copies that compute did not hide",
    timing.ISSUE: "setting table entries",
}
_UNITS = {
    timing.ARRAY: "GEMM",
    timing.LANES: "GEMV",
    timing.WEIGHT_PORTS["gemm"]: "weights and scales for the array",
    timing.WEIGHT_PORTS["gemv"]: "weights and scales for the lanes",
    timing.COMPUTE_PORT: "inputs and results",
    timing.COPY_PORT: "every MEMCPY",
    timing.HOST_PORT: "copies to and from the host",
}


class Profile:
    """Where an NPU's cycles went since its last reset. Print it, or save it."""

    def __init__(self, run: schema.NpuRun) -> None:
        self.record = schema.Record(npu_runs=[run])
        self.cycles = run.cycles
        self.seconds = run.seconds
        self.instructions = run.instructions
        self.counters: Mapping[str, float] = run.counters
        self.layers = run.layers
        self.utilisation = {unit.name: unit.utilisation for unit in run.units}
        self.cycles_by_reason = {stall.reason: stall.cycles for stall in run.stalls}

    def save(self, path: files.PathLike) -> None:
        """Write it in the format that the suffix names: .html, .json or .pftrace."""
        report.save(self.record, path)

    def __str__(self) -> str:
        return report.text(self.record)

    def __repr__(self) -> str:
        return f"<Profile of {self.instructions:,} NPU instructions: {self.cycles:,} cycles>"

    def _repr_html_(self) -> str:
        return report.notebook(self.record)


def summarise(core: Core, name: str) -> schema.NpuRun:
    tally, cycles = core.tally, core.clock.cycles
    charged = {label: totals.charged.copy() for label, totals in tally.layers.items()}
    if tally.last_label is not None:
        charged[tally.last_label][timing.COPIES] += cycles - core.clock.now
    all_charged = sum(charged.values(), Counter[str]())
    busy = sum((totals.busy for totals in tally.layers.values()), Counter[str]())
    counters: dict[str, int | float] = {key: tally.counters[key] for key in _COUNTERS}
    counters["macs"] = sum(totals.macs.total() for totals in tally.layers.values())
    return schema.NpuRun(
        name=name,
        chip=schema.Chip(
            name=core.chip.name,
            clock_mhz=core.chip.clock_mhz,
            target="npu",
            keys=dict(vars(core.chip)),
            validation=VALIDATION,
        ),
        cycles=cycles,
        instructions=tally.instructions,
        counters=counters,
        units=[
            schema.Unit(name=unit, utilisation=min(1.0, busy[unit] / (cycles or 1)), description=text)
            for unit, text in _UNITS.items()
        ],
        stalls=[
            schema.Stall(
                reason=reason,
                cycles=count,
                description=_REASONS[reason],
                productive=reason in timing.ENGINE_UNITS.values(),
            )
            for reason, count in all_charged.most_common()
        ],
        layers=[
            _layer(core.clock.costs, label, totals, charged[label]) for label, totals in tally.layers.items()
        ],
        code=[_instruction(index, event) for index, event in enumerate(tally.events)],
        timeline=_timeline(tally.events, tally.instructions),
        warnings=[HOST_TIME],
        roofline=_roofline(core),
    )


def _roofline(core: Core) -> schema.Roofline:
    costs, counters = core.clock.costs, core.tally.counters
    macs = sum((totals.macs for totals in core.tally.layers.values()), Counter[str]())
    ports = {
        "weight stream": (counters["weight_bytes"], costs.weight_port),
        timing.HOST_PORT: (counters["bytes_from_host"] + counters["bytes_to_host"], costs.host_port),
    }
    return schema.Roofline(
        arithmetic=[
            schema.Work(name=engine.upper(), amount=2 * count, peak_per_cycle=2 * costs.peak_macs(engine))
            for engine, count in macs.most_common()
        ],
        memory=[
            schema.Work(name=name, amount=size, peak_per_cycle=rate.per_cycle / rate.parts)
            for name, (size, rate) in ports.items()
        ],
    )


def _layer(costs: Costs, label: LayerLabel, totals: Totals, charged: Counter[str]) -> schema.Layer:
    cycles = charged.total()
    ideal = sum(macs / costs.peak_macs(engine) for engine, macs in totals.macs.items())
    return schema.Layer(
        name=label.name or UNNAMED,
        shape=label.shape,
        cycles=cycles,
        bottleneck=charged.most_common(1)[0][0],
        calls=totals.calls,
        instructions=totals.instructions,
        macs=totals.macs.total(),
        utilisation=ideal / cycles if totals.macs else None,
        busy=dict(totals.busy),
        weight_bytes=totals.weight_bytes,
    )


def _unit(event: TimedInstruction) -> str:
    engines = [unit for unit in timing.ENGINE_UNITS.values() if unit in event.slot.busy]
    return engines[0] if engines else "copy engine" if event.slot.busy else timing.ISSUE


def _instruction(index: int, event: TimedInstruction) -> schema.NpuInstruction:
    slot = event.slot
    bottleneck = slot.bottleneck
    if bottleneck == timing.COPIES:
        bottleneck = timing.HOST_PORT if timing.HOST_PORT in slot.busy else timing.COPY_PORT
    return schema.NpuInstruction(
        index=index,
        text=describe(event.word),
        start=slot.start,
        cycles=slot.end - slot.start,
        unit=_unit(event),
        word=event.word,
        layer=event.layer,
        bottleneck=bottleneck,
    )


def _timeline(events: list[TimedInstruction], instructions: int) -> schema.Timeline:
    names = (
        "layers",
        timing.ISSUE,
        *timing.ENGINE_UNITS.values(),
        *timing.WEIGHT_PORTS.values(),
        "copy engine",
    )
    tracks = {name: schema.Track(name=name) for name in names}
    for index, event in enumerate(events):
        slot, text = event.slot, describe(event.word)
        details: dict[str, int | float | str] = {"index": index, "instruction": text, **slot.busy}
        tracks[_unit(event)].spans.append(schema.Span(text.split()[0], slot.start, slot.end, details))
        if slot.waited:
            wait = schema.Span("wait for a copy", slot.ready - slot.waited, slot.ready, {"index": index})
            tracks[timing.ISSUE].spans.append(wait)
        for port in timing.WEIGHT_PORTS.values():
            if port in slot.busy and slot.streamed:
                start = slot.start + ISSUE_CYCLES
                tracks[port].spans.append(
                    schema.Span("packet", start, start + slot.streamed, {"index": index})
                )
    for (layer, _), group in itertools.groupby(events, key=lambda event: (event.layer, event.call)):
        slots = [event.slot for event in group]
        if layer:
            tracks["layers"].spans.append(schema.Span(layer, slots[0].ready, max(slot.end for slot in slots)))
    used = [track for track in tracks.values() if track.spans]
    return schema.Timeline(tracks=used, dropped=instructions - len(events))
