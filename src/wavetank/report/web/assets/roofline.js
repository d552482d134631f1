// The roofline: the arithmetic that a run achieved, against the limits of the ALUs and of each level of memory.

import { colour } from "./colours.js";
import { fill, h, svg } from "./dom.js";
import { brief, percent, rate, significant, size } from "./format.js";
import { most, range, ranked, ratio } from "./numbers.js";
import { bar, card, cards, choice, empty, legend, swatch, wide } from "./parts.js";
import { plot } from "./plot.js";
import { table } from "./table.js";

const MAX_LAYERS = 200;
const LABEL_WIDTH = 135;

const unitOf = ({ name }) => (/f(p?\d+)/.test(name) ? "FLOP" : "OP");

export function rooflineView(run) {
  if (!run.roofline) return empty("This profile has no roofline figures. Profile again to get them.");
  const rated = (work) => ({
    ...work,
    rate: ratio(work.amount, run.seconds),
    peak: work.peak_per_cycle / run.toSeconds(1),
  });
  const used = (works) => works.map(rated).filter((work) => work.rate > 0 && work.peak > 0);
  const [arithmetic, memory] = [used(run.roofline.arithmetic), used(run.roofline.memory)];
  const drawable = arithmetic.length > 0 && memory.length > 0;
  return cards(
    wide(
      drawable
        ? (run.kind === "npu" ? npuCard : launchCard)(run, arithmetic, memory)
        : card("Roofline", "A roofline needs both arithmetic and memory traffic, and this run lacks one."),
    ),
    card(
      "Arithmetic",
      run.kind === "npu"
        ? "A multiply-accumulate is two operations."
        : "Active lanes only. A floating-point multiply-add is two operations.",
      workTable(arithmetic, brief, unitOf),
    ),
    card(
      "Traffic",
      "Reads and writes together, against the peak for reads.",
      workTable(memory, size, () => "B"),
    ),
  );
}

function launchCard(run, arithmetic, memory) {
  // Nearly every kernel computes addresses, so integers come first only where there is nothing else.
  const kinds = ranked(arithmetic, (work) => (work.name === "integer" ? 0 : work.amount));
  const body = h("div");
  const draw = (work) => {
    const points = memory.map((level) => ({
      name: level.name,
      level: level.name,
      x: work.amount / level.amount,
      y: work.rate,
    }));
    const [nearest] = ranked([work, ...memory], (each) => each.rate / each.peak);
    const verdict = `${rate(work.rate, unitOf(work))} of ${work.name} is ${percent(work.rate / work.peak)} of the peak. The nearest roof is that of ${nearest.name}, at ${percent(nearest.rate / nearest.peak)}.`;
    fill(body, h("p", verdict), chart([work], memory, points), legend(memory.map((level) => level.name)));
  };
  draw(kinds[0]);
  const about =
    "Each dot is this launch, placed by its operations per byte at one level. It cannot rise above the line of its own colour.";
  return card(
    "Roofline",
    about,
    kinds.length > 1 &&
      choice(
        "Kind of arithmetic",
        kinds.map((work) => [work, work.name]),
        draw,
      ),
    body,
  );
}

function npuCard(run, arithmetic, [stream]) {
  const layers = ranked(
    run.layers.filter((layer) => layer.macs && layer.weight_bytes && layer.cycles),
    (layer) => layer.cycles,
  );
  const points = layers.slice(0, MAX_LAYERS).map((layer) => ({
    name: layer.name,
    level: layer.bottleneck,
    x: (2 * layer.macs) / layer.weight_bytes,
    y: (2 * layer.macs) / run.toSeconds(layer.cycles),
  }));
  const about =
    "Each dot is a layer, placed by its operations per byte of weights and coloured by its bottleneck.";
  return card(
    "Roofline",
    about,
    chart(arithmetic, [stream], points),
    legend([...new Set(points.map((point) => point.level))]),
  );
}

function chart(roofs, slopes, points) {
  const [top, unit] = [most(roofs, (roof) => roof.peak), unitOf(roofs[0])];
  const xs = [
    ...points.map((point) => point.x),
    ...slopes.flatMap((slope) => roofs.map((roof) => roof.peak / slope.peak)),
  ];
  const x = {
    low: Math.min(...xs) / 8,
    high: Math.max(...xs) * 4,
    log: true,
    label: "Operations per byte",
    format: (value) => value.toLocaleString("en-US", { maximumFractionDigits: 9 }),
  };
  const lowest = Math.min(
    top / 100,
    ...points.map((point) => point.y / 3),
    ...roofs.map((roof) => roof.peak / 3),
  );
  const y = { low: lowest, high: top * 2, log: true, label: "", format: (value) => rate(value, unit) };
  return plot(
    { label: "Roofline; the tables below have its figures", height: 400, left: 88, x, y },
    (toX, toY) => [
      staggered(slopes).map((slope) =>
        slopeLine(slope, Math.max(x.low, y.low / slope.peak), top / slope.peak, toX, toY),
      ),
      roofs.map(({ name, peak }) => [
        svg("line.roof", {
          x1: toX(peak / most(slopes, (slope) => slope.peak)),
          x2: toX(x.high),
          y1: toY(peak),
          y2: toY(peak),
        }),
        svg(
          "text",
          { x: toX(x.high), y: toY(peak) - 7, "text-anchor": "end" },
          `${name} peak, ${rate(peak, unit)}`,
        ),
      ]),
      dots(points, unit, toX, toY),
    ],
  );
}

/** A label starts further along its line where that of a roof close by would cover it. */
function staggered(slopes) {
  const placed = [];
  for (const slope of slopes) {
    const near = placed.filter((other) => Math.abs(Math.log2(other.peak / slope.peak)) < 1);
    const indent = range(slopes.length).find((step) => near.every((other) => other.indent !== step));
    placed.push({ ...slope, indent });
  }
  return placed;
}

function slopeLine({ name, peak, indent }, from, to, toX, toY) {
  const [x1, y1, x2, y2] = [toX(from), toY(from * peak), toX(to), toY(to * peak)];
  const turn = `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
  // LDS and the first cache often share a line, so LDS is dashed and labelled below it.
  const lds = name === "LDS";
  return [
    svg("line", {
      x1,
      y1,
      x2,
      y2,
      stroke: colour(name),
      "stroke-width": lds ? 4 : 2,
      "stroke-dasharray": lds && "4 5",
    }),
    svg(
      "text.tick.slope",
      { transform: turn, x: 26 + LABEL_WIDTH * indent, y: lds ? 15 : -6 },
      `${name} ${rate(peak, "B")}`,
    ),
  ];
}

/** A label that would cover an earlier one is left to the dot's tooltip. */
function dots(points, unit, toX, toY) {
  const taken = [];
  return points.map(({ name, level, x, y }) => {
    const [cx, cy, reach] = [toX(x), toY(y), name.length * 3.6 + 2];
    const free = (top) =>
      taken.every((other) => Math.abs(other.top - top) > 13 || Math.abs(other.cx - cx) > other.reach + reach);
    const top = [cy + 20, cy - 11].find(free);
    if (top) taken.push({ cx, top, reach });
    return [
      svg(
        "circle.dot",
        { cx, cy, r: 6, fill: colour(level) },
        svg("title", `${name}: ${significant(x)} per byte, ${rate(y, unit)}`),
      ),
      top && svg("text.halo", { x: cx, y: top, "text-anchor": "middle" }, name),
    ];
  });
}

function workTable(works, amount, unit) {
  const columns = [
    {
      title: "Kind",
      kind: "text",
      value: (work) => work.name,
      show: (name, work) => [unit(work) === "B" && swatch(name), name],
    },
    { title: "Amount", value: (work) => work.amount, show: amount },
    { title: "Achieved", value: (work) => work.rate, show: (value, work) => rate(value, unit(work)) },
    { title: "Peak", value: (work) => work.peak, show: (value, work) => rate(value, unit(work)) },
    { title: "Of peak", value: (work) => work.rate / work.peak, show: percent },
    { kind: "gauge", value: (work) => work.rate / work.peak, show: (share) => bar(share) },
  ];
  return table(columns, works);
}
