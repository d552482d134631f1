// LDS bank conflicts: what each instruction loses, and how one wave's lanes fall on the banks.

import { instructionColumns, perExecution } from "./common.js";
import { fill, h } from "./dom.js";
import { counted, number, percent, whole } from "./format.js";
import { grouped, most, range, ranked, ratio, sum } from "./numbers.js";
import { bar, card, link, note, wide } from "./parts.js";
import { table } from "./table.js";

const DWORD = 4;
const MAX_BANKS = 64;
const QUARTER = 16;
const CROSSED_IN_OLDER_PROFILES = 0xf0f0;

export function ldsBanksCards(run, go, focus) {
  const conflicting = (row) => row.counters.lds_conflict_cycles ?? 0;
  const misaligned = (row) => row.counters.lds_misaligned_cycles ?? 0;
  const lost = (row) => conflicting(row) + misaligned(row);
  const rows = ranked(
    ranked(
      run.code.filter((row) => row.counters.lds_cycles),
      (row) => row.counters.lds_cycles,
    ),
    lost,
  );
  if (!rows.length) return wide(card("LDS banks", withoutFigures(run)));
  const picture = h("div", { "aria-live": "polite" });
  const show = (row) => fill(picture, accessPicture(row, run.chip.keys));
  const lostShare = (row) => ratio(lost(row), row.counters.lds_cycles);
  const columns = [
    ...instructionColumns(run, go),
    {
      title: "Bank cycles",
      about: "For each execution",
      value: (row) => perExecution(row, "lds_cycles"),
      show: number,
    },
    { title: "Lost in all", about: "Cycles of bank conflicts and of misaligned accesses", value: lost },
    { kind: "gauge", value: lostShare, show: (share) => bar(share, "var(--hot)") },
    { kind: "text", value: (row) => row.lds_access, show: (_, row) => link("Show lanes", () => show(row)) },
  ];
  const first = focus?.lds_access ? focus : rows.find((row) => row.lds_access);
  if (first) show(first);
  const [conflicts, cycles] = [sum(rows, conflicting), sum(rows, (row) => row.counters.lds_cycles)];
  const verdict = conflicts
    ? `Conflicts take ${percent(conflicts / cycles)} of the ${whole(cycles)} cycles for which the banks are busy.`
    : "No access has a conflict.";
  const slow = sum(rows, misaligned);
  const aside = slow ? ` Misaligned accesses, which go lane by lane, take ${percent(slow / cycles)}.` : "";
  return wide(card("LDS banks", verdict + aside, table(columns, rows, 5), picture));
}

function withoutFigures({ code, counters }) {
  if (code.length && !code.some((row) => row.unit === "LDS")) return "This kernel does not use LDS.";
  return `Conflicts added ${counted(counters.lds_conflict_cycles ?? 0, "cycle")}. This profile has no figures by instruction.`;
}

/** For each phase, and each bank or group of banks in it: the turns that it needs, each a list of lanes. */
function phasesOf({ banks, lanes_per_phase: width, broadcast, offsets, crossed }, keys) {
  const crossing = crossed ? (keys.lds_crossed_lanes ?? CROSSED_IN_OLDER_PROFILES) : 0;
  const rowBytes = DWORD * Math.ceil(banks / width);
  return offsets.flatMap((part, address) => {
    const lanes = part.map((offset, lane) => ({ lane, offset, row: Math.floor(offset / rowBytes) }));
    const phases = grouped(
      lanes.filter(({ offset }) => offset != null),
      ({ lane }) => Math.floor(((crossing >> (lane % QUARTER)) & 1 ? lane ^ QUARTER : lane) / width),
    );
    return [...phases.values()].map((members) => {
      const byBank = grouped(members, ({ row }) => row % width);
      const turns = range(Math.min(width, MAX_BANKS)).map((bank) => [
        ...grouped(byBank.get(bank) ?? [], ({ row, lane }) => (broadcast ? row : lane)).values(),
      ]);
      const name = `lanes ${lanesOf(members, crossed)}${offsets.length > 1 ? `, address ${address + 1}` : ""}`;
      return { name, turns, depth: most(turns, (each) => each.length), span: rowBytes / DWORD };
    });
  });
}

/** A phase of a crossed read has several runs of lanes, with gaps between them. */
function lanesOf(members, crossed) {
  const runs = grouped(members, (member) => crossed && member.lane - members.indexOf(member));
  return [...runs.values()].map((run) => `${run[0].lane}–${run.at(-1).lane}`).join(", ");
}

function isMisaligned({ size, offsets }) {
  const unit = 2 ** Math.ceil(Math.log2(size));
  return offsets.flat().some((offset) => offset % unit);
}

function accessPicture(row, keys) {
  const access = row.lds_access;
  if (row.counters.lds_misaligned_cycles && isMisaligned(access)) {
    const why = "Its slowest access is not aligned to its size, so its lanes go one by one, whatever their banks.";
    return [h("h3", h("code", row.text)), note(why)];
  }
  const phases = phasesOf(access, keys);
  const banks = Math.min(access.banks, MAX_BANKS);
  const grid = h(".banks", {
    style: { gridTemplateColumns: `max-content repeat(${banks}, minmax(24px, 1fr))` },
  });
  fill(
    grid,
    h("span.axis", "bank"),
    range(banks).map((bank) => h("span.axis", bank)),
    phases.map(phaseRow),
  );
  return [
    h(
      "h3",
      h("code", row.text),
      h(
        "small",
        `its slowest access: ${counted(
          sum(phases, (phase) => phase.depth),
          "cycle",
        )}, where ${phases.length} is the least`,
      ),
    ),
    note(
      "A box is a lane, or several (×) that share an address. A bank serves one box a cycle, so the tallest pile sets the time of its phase.",
    ),
    h(".scroll", { tabindex: 0 }, grid),
  ];
}

function phaseRow({ name, turns, depth, span }) {
  const box = (lanes, turn) => {
    const title = `Byte ${lanes[0].offset}: lane ${lanes.map(({ lane }) => lane).join(", ")}`;
    return h(turn ? "i.conflict" : "i", { title }, lanes.length > 1 ? `×${lanes.length}` : lanes[0].lane);
  };
  return [
    h("span.phase", name, h("small", counted(depth, "cycle"))),
    turns.map((pile) => h(".pile", { style: { gridColumn: `span ${span}` } }, pile.map(box))),
  ];
}
