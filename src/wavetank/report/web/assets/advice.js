// Advice, for a launch or a whole program. An item has `{ share, seconds, rule, message, change }`.

import { h } from "./dom.js";
import { duration } from "./format.js";
import { card, tile, wide } from "./parts.js";

const rounded = (share) => `${share < 0.0095 ? (100 * share).toFixed(1) : Math.round(100 * share)}%`;

/** `items` is null if advice was not computed. `where(item)` links to what an item concerns. */
export function adviceTile(items, where, standsIn) {
  if (standsIn && !items?.length) return tile("Top advice", "None", "Stand-ins for AMD's libraries get no advice.");
  if (!items) return tile("Top advice", "Not computed", "This profile was saved without advice.");
  if (!items.length) return tile("Top advice", "None", "No rule found a change that would save much time.");
  const [top] = items;
  return tile("Top advice", `Save ${rounded(top.share)}`, top.message, " ", where(top));
}

export function adviceCard(items, about, where) {
  const row = (item) =>
    h(
      "li",
      h(".saving", h("b", `−${rounded(item.share)}`), duration(item.seconds)),
      h(
        "div",
        h("p", h("b", item.message), " ", h("span.tag", item.rule)),
        h("p", item.change),
        h("p.quote", where(item), h("code", item.quote)),
      ),
    );
  const overlap = "Savings overlap, so they do not add up.";
  return items?.length > 0 && wide(card("Advice", `${about} ${overlap}`, h("ol.advice", items.map(row))));
}
