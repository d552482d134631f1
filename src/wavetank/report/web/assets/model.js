// A PyTorch program's work by module and by operator.

import { colour } from "./colours.js";
import { h } from "./dom.js";
import { brief, duration, percent } from "./format.js";
import { ratio, sum } from "./numbers.js";
import { bar, card, wide } from "./parts.js";
import { table } from "./table.js";

export function modelCards({ notes, modules, operators, operators_by_module }) {
  if (!notes.length) return [];
  const total = sum(operators, (row) => row.seconds);
  const tree = "Each has its submodules' work too, and * is all the members of a list.";
  const parts = [
    ["Modules", tree, modules],
    ["Operators", null, operators],
    ["Operators by module", null, operators_by_module],
  ];
  return [
    wide(card("PyTorch", null, ...notes.map((note) => h("p", note)))),
    ...parts.map(([title, about, rows]) => rows.length > 0 && wide(card(title, about, partTable(rows, total)))),
  ];
}

function partTable(rows, total) {
  const time = (title, key) => ({ title, value: (row) => row[key] || null, show: duration });
  const columns = [
    { title: "Name", kind: "code", value: (row) => row.name },
    { title: "Launches", value: (row) => row.launches || null },
    time("Forward", "forward"),
    time("Backward", "backward"),
    time("Total", "seconds"),
    { title: "Share", value: (row) => ratio(row.seconds, total) || null, show: percent },
    {
      kind: "gauge",
      value: (row) => row.seconds || null,
      show: (seconds, row) => bar(ratio(seconds, total), colour(row.name)),
    },
    { title: "FLOP", about: "Floating-point operations", value: (row) => row.arithmetic || null, show: brief },
    { title: "Calls on host", value: (row) => row.host_calls || null },
    {
      title: "FLOP on host",
      about: "Its share of this row's arithmetic",
      value: (row) => (row.host_calls ? ratio(row.host_arithmetic, row.arithmetic) : null),
      show: percent,
    },
  ];
  return table(columns, rows, 16);
}
