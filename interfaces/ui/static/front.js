// The Pareto front: a table of its entries, and a plot of them.

import { createUpdater } from "./api.js";
import { createHtml, createRow, formatNumber, getElement } from "./dom.js";
import { createImage, getPlotStyle } from "./images.js";

const KEY_OFFSETS = { Enter: 0, ArrowDown: 1, ArrowUp: -1 };

let front = null; // {entries, errorName, selectedIndex, shownIndex, onChoose}

/** Shows `entries`, with a badge on `selectedIndex` and a highlight on `shownIndex`. `onChoose` gets an index. */
export function showFront(newFront) {
  front = newFront;
  getElement("front-card").hidden = !front.entries.length;
  const { tHead: head, tBodies: [body] } = getElement("front");
  head.replaceChildren(createRow("th", ["complexity", front.errorName, "equation"]));
  // Rows are reused, so that an update neither swallows a click nor takes the focus.
  while (body.rows.length > front.entries.length) body.deleteRow(-1);
  front.entries.forEach((entry, index) => fillRow(body.rows[index] ?? body.appendChild(createEntryRow(index)), entry, index));
  updateFrontPlot();
}

/** Centres the highlighted row. `scrollIntoView` would scroll the page as well. */
export function scrollToShownEntry() {
  const [row, container] = [getElement("front").querySelector("[aria-current]"), getElement("front-rows")];
  if (row) container.scrollTop = row.offsetTop - container.clientHeight / 2;
}

function createEntryRow(index) {
  const onkeydown = (event) => {
    const row = getElement("front").tBodies[0].rows[index + KEY_OFFSETS[event.key]];
    if (!row) return;
    event.preventDefault();
    row.focus();
    row.click();
  };
  return createHtml("tr", { tabindex: 0, onclick: () => front.onChoose(index), onkeydown },
    createHtml("td"),
    createHtml("td"),
    createHtml("td", {}, createHtml("span", { class: "badge" }, "selected"), createHtml("code")),
  );
}

function fillRow(row, { complexity, error, rounded }, index) {
  row.ariaCurrent = index === front.shownIndex || null;
  row.cells[0].textContent = complexity;
  row.cells[1].textContent = formatNumber(error);
  row.querySelector(".badge").hidden = index !== front.selectedIndex;
  row.querySelector("code").textContent = rounded;
}

export const updateFrontPlot = createUpdater(
  () => front?.entries.length && ["front", {
    points: front.entries.map(({ complexity, error }) => [complexity, error]),
    error_name: front.errorName,
    marked_index: front.shownIndex,
    ...getPlotStyle(getElement("front-plot").clientWidth),
  }],
  (plot) => getElement("front-plot").replaceChildren(plot ? createClickablePlot(plot) : ""),
);

/** A click chooses the nearest of the plot's `positions`, which are fractions from its lower left corner. */
function createClickablePlot(plot) {
  const image = createImage(plot);
  image.onclick = ({ offsetX, offsetY }) => {
    const distances = plot.positions
      .slice(0, front.entries.length)
      .map(([x, y]) => Math.hypot(x * image.width - offsetX, (1 - y) * image.height - offsetY));
    front.onChoose(distances.indexOf(Math.min(...distances)));
  };
  return image;
}
