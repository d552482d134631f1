// The first view of a whole program: its kernels, its queues and its transfers.

import { adviceCard, adviceTile } from "./advice.js";
import { colour } from "./colours.js";
import { h } from "./dom.js";
import { counted, duration, percent, rate, size, whole } from "./format.js";
import { modelCards } from "./model.js";
import { ratio, sum } from "./numbers.js";
import { bar, card, cards, empty, legend, link, tile, wide } from "./parts.js";
import { table } from "./table.js";
import { timelineView } from "./timeline.js";

export function programSummaryView(program, go) {
  const { kernels, copies, commands, timeline } = program;
  if (!kernels.length && !copies.length && !commands.length && !program.notes.length) return empty("Nothing was profiled.");
  const open = (row, text) =>
    row.run == null ? text : link(text, () => go({ run: row.run, view: "summary" }));
  const where = (item) => item.name && open(item, item.name);
  const measured =
    "A kernel's saving was measured on its longest launch, and is scaled to all of its launches.";
  return cards(
    h(
      ".tiles.verdict.wide",
      timeTile(program),
      bottleneckTile(program, open),
      adviceTile(program.advice, where, program.stands_in),
    ),
    ...modelCards(program),
    kernels.length > 0 && wide(kernelCard(program, open)),
    adviceCard(program.advice, measured, where),
    timeline.tracks.length > 0 && wide(queuesCard(program, go)),
    program.gpus.length > 0 && card("GPUs", "Sent and received are the bytes of copies between them.", gpuTable(program.gpus)),
    copies.length > 0 && card("Copies", null, transferTable(copies)),
    commands.length > 0 && card("Other commands", null, transferTable(commands)),
  );
}

const seconds = (rows) => sum(rows, (row) => row.seconds);

function timeTile(program) {
  const transfers = seconds([...program.copies, ...program.commands]);
  const parts = [
    `${duration(program.seconds)} in ${counted(program.calls, "launch", "launches")}`,
    transfers && `${duration(transfers)} in copies and commands`,
  ];
  const elapsed = program.elapsed > 0 && `; ${duration(program.elapsed)} from start to end`;
  return tile(
    "Busy time",
    duration(program.seconds + transfers),
    parts.filter(Boolean).join(", and "),
    elapsed,
  );
}

function bottleneckTile(program, open) {
  const [top] = program.kernels;
  const total = program.seconds + seconds([...program.copies, ...program.commands]);
  if (!top || seconds(program.copies) > program.seconds) {
    return tile(
      "Bottleneck",
      "Transfers",
      `Copies and commands take ${percent(ratio(total - program.seconds, total))} of the busy time.`,
    );
  }
  const bound = top.bottleneck && ` Its own bottleneck is ${top.bottleneck}.`;
  return tile(
    "Bottleneck",
    open(top, top.name),
    `It takes ${percent(ratio(top.seconds, total))} of the busy time.${bound}`,
  );
}

function queuesCard(program, go) {
  const rows = program.timeline.tracks.length + program.gpus.length;
  const height = `${150 + 26 * Math.min(rows, 10 + 2 * program.gpus.length)}px`;
  const kinds = [...(program.copies.length ? ["copy"] : []), ...program.commands.map((row) => row.kind)];
  return card(
    "Queues",
    null,
    h(".embedded", { style: { height } }, timelineView(program, go)),
    legend(kinds),
  );
}

function kernelCard({ kernels, kernels_left_out, gpus, seconds: total }, open) {
  const columns = [
    { title: "Name", kind: "code", value: (row) => row.name, show: (name, row) => open(row, name) },
    { title: "Chip", kind: "text", value: (row) => row.chip },
    ...(gpus.length ? [{ title: "GPUs", kind: "text", value: (row) => row.gpus }] : []),
    { title: "Calls", value: (row) => row.calls },
    { title: "Mean", value: (row) => ratio(row.seconds, row.calls), show: duration },
    { title: "Total", value: (row) => row.seconds, show: duration },
    { title: "Share", value: (row) => ratio(row.seconds, total), show: percent },
    {
      kind: "gauge",
      value: (row) => row.seconds,
      show: (time, row) => bar(ratio(time, kernels[0].seconds), colour(row.name)),
    },
    { title: "Bottleneck", kind: "text", value: (row) => row.bottleneck },
    { title: "Could save", about: "By its top advice", value: (row) => row.could_save, show: percent },
  ];
  const cut = kernels_left_out ? ` The shortest ${whole(kernels_left_out)} are left out.` : "";
  return card(
    "Kernels and runs",
    `Each name opens the kernel's longest launch.${cut}`,
    table(columns, kernels),
  );
}

function gpuTable(rows) {
  const columns = [
    { title: "GPU", value: (row) => row.gpu },
    { title: "Launches", value: (row) => row.launches },
    { title: "In kernels", value: (row) => row.kernel_seconds, show: duration },
    { title: "In copies", value: (row) => row.copy_seconds, show: duration },
    { title: "Sent", value: (row) => row.sent_bytes, show: size },
    { title: "Received", value: (row) => row.received_bytes, show: size },
  ];
  return table(columns, rows);
}

function transferTable(rows) {
  const columns = [
    { title: "Kind", kind: "text", value: (row) => row.kind },
    { title: "Calls", value: (row) => row.calls },
    { title: "Size", value: (row) => row.bytes || null, show: size },
    { title: "Time", value: (row) => row.seconds, show: duration },
    {
      title: "Rate",
      value: (row) => ratio(row.bytes, row.seconds) || null,
      show: (value) => rate(value, "B"),
    },
  ];
  return table(columns, rows);
}
