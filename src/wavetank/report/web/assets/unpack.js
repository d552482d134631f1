// From the page's JSON to the objects that the views draw. packing.py is the other half.

import { fileName } from "./format.js";
import { grouped, range, sum } from "./numbers.js";

const UNITS = [
  [/^v_(mfma|smfmac|wmma|swmmac)/, "matrix"],
  [/^v_/, "VALU"],
  [/^ds_/, "LDS"],
  [/^s_(load|store|buffer|scratch|atomic|dcache|mem|prefetch)/, "scalar memory"],
  [/^s_(c?branch|setpc|swappc|call)/, "branch"],
  [/^s_(wait|barrier|nop|sleep|endpgm|delay|clause|inst_pref|set_inst|setprio|sendmsg)/, "wait and control"],
  [/^s_/, "SALU"],
  [/^/, "vector memory"],
];

/** A launch or an NPU run, with its code as rows. */
export function unpackRun(packed, sources) {
  const run = { ...packed, sources, code: rows(packed.code) };
  run.toSeconds = (cycles) => cycles / (run.chip.clock_mhz * 1e6);
  run.seconds = run.toSeconds(run.cycles);
  run.stallCycles = sum(run.stalls, (stall) => stall.cycles);
  run.reasons = new Map(run.stalls.map((stall) => [stall.reason, stall.description || stall.reason]));
  if (run.kind === "launch") indexCode(run);
  return run;
}

/** "matmul.hip:16", for anything with a file and a line. */
export function place(run, { file, line }) {
  return file != null && line ? `${fileName(run.sources[file].path)}:${line}` : "";
}

export function sourceLines(source) {
  return (source.lines ??= source.text?.replace(/\n$/, "").split(/\r?\n/) ?? []);
}

export function sourceText(run, { file, line }) {
  return file == null ? "" : (sourceLines(run.sources[file])[line - 1] ?? "").trim();
}

export const lineKey = ({ file, line }) => (file != null && line ? `${file}:${line}` : "");

export function unpackTimeline({ tracks, labels, keys, series, dropped }) {
  const described = labels.map(([name, key, ...values]) => ({
    name,
    details: Object.fromEntries(keys[key].map((each, index) => [each, values[index]])),
  }));
  const unpackTrack = ({ name, group, kind, steps, lengths, labels }) => {
    let start = 0;
    const span = (step, index) => ({
      start: (start += step),
      end: start + lengths[index],
      ...described[labels[index]],
    });
    return { name, group, kind, spans: steps.map(span) };
  };
  return { tracks: tracks.map(unpackTrack), series, dropped };
}

function rows(columns) {
  const names = Object.keys(columns);
  return range(columns[names[0]]?.length ?? 0).map((index) => {
    const row = {};
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

function indexCode(run) {
  run.code.forEach((row, index) => {
    row.index = index;
    row.total = sum(Object.values(row.cycles));
    row.unit = UNITS.find(([pattern]) => pattern.test(row.text))[1];
  });
  run.byAddress = new Map(run.code.map((row) => [row.address, row]));
  run.stallCycles ||= sum(run.code, (row) => row.total);
  run.lines = new Map([...grouped(run.code, lineKey)].map(([key, code]) => [key, sourceLine(key, code)]));
}

/** The instructions of one line together. Those without a line share one that has no file. */
function sourceLine(key, code) {
  const cycles = Object.create(null);
  for (const row of code) {
    for (const [reason, count] of Object.entries(row.cycles)) cycles[reason] = (cycles[reason] ?? 0) + count;
  }
  const { file, line } = key ? code[0] : {};
  return { file, line, code, cycles, total: sum(code, (row) => row.total) };
}
