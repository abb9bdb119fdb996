// The result of a running or finished search, and the equation of its front that is in view.

import { buildUrl, createUpdater, getCached } from "./api.js";
import { buildTree, createHtml, createRow, getElement, setOptions } from "./dom.js";
import { scrollToShownEntry, showFront, updateFrontPlot } from "./front.js";
import { createImage, darkScheme, getPlotStyle } from "./images.js";

// Each update of a running search makes the server draw three plots, so updates become rarer as it goes on.
const MIN_LIVE_INTERVAL_MS = 1000;
const MAX_LIVE_INTERVAL_MS = 5000;
const LIVE_INTERVAL_MS_PER_SECOND = 250;
const MIN_MATH_SCALE = 0.55;
const MAX_SYSTEM_MATH_SCALE = 0.7;

let result = null; // the server's view of a result. That of a running search has no `handle`.
let chosenComplexity = null; // of the front entry that the user clicked
let requestCount = 0; // to detect a response that a later request has superseded
let lastLiveUpdate = 0;

function getShownIndex() {
  const index = result.front.findIndex(({ complexity }) => complexity === chosenComplexity);
  return index < 0 ? result.selected_index : index;
}

/** The verdict and the errors apply only to the selected law of a finished search. */
const isAssessedLawShown = () => Boolean(result.handle) && getShownIndex() === result.selected_index;

export function hideResult() {
  requestCount++;
  result = null;
  getElement("result").hidden = true;
  getElement("preview").hidden = false;
}

export function showProgress({ table, target, seconds, limit, rounds, pick: selected, front }) {
  requestCount++;
  const isFirstUpdate = !result || result.handle;
  const interval = Math.min(MIN_LIVE_INTERVAL_MS + LIVE_INTERVAL_MS_PER_SECOND * seconds, MAX_LIVE_INTERVAL_MS);
  const reason = `Round ${rounds}, ${seconds.toFixed(0)} of at most ${limit} s`;
  Object.assign(getElement("progress"), { value: seconds, max: limit });
  getElement("reason").textContent = reason;
  if (!isFirstUpdate && performance.now() - lastLiveUpdate < interval) return;
  if (isFirstUpdate) chosenComplexity = null;
  lastLiveUpdate = performance.now();
  const entries = [...front.filter(({ complexity }) => complexity !== selected.complexity), selected]
    .map(({ equation, complexity, loss }) => ({ equation, rounded: equation, complexity, error: loss }))
    .sort((a, b) => a.complexity - b.complexity);
  renderResult({
    table,
    target,
    front: entries,
    selected_index: entries.findIndex(({ complexity }) => complexity === selected.complexity),
    error_name: "loss",
    verdict: "searching",
    reason,
  });
}

/** Shows the result `handle`, and returns its table's handle, or null if something else was requested meanwhile. */
export async function showResult(handle) {
  const requestNumber = ++requestCount;
  const view = await getCached("result", handle);
  if (requestNumber !== requestCount) return null;
  chosenComplexity = null;
  renderResult({ ...view, handle });
  return view.table;
}

function renderResult(view) {
  if (view.table !== result?.table) listResidualColumns(view.table);
  result = view;
  getElement("preview").hidden = getElement("welcome").hidden = true;
  getElement("result").hidden = false;
  getElement("progress").hidden = Boolean(result.handle);
  getElement("notes").replaceChildren(...(result.notes ?? []).map((note) => createHtml("li", {}, note)));
  getElement("front-card").classList.toggle("locked", Boolean(result.is_front_locked));
  renderDiagnostics(result);
  renderShownEntry();
  if (chosenComplexity === null) scrollToShownEntry();
}

async function listResidualColumns(table) {
  setOptions(getElement("against"), [["", "default"]]);
  const { columns } = await getCached("table", table);
  const options = columns.filter(({ encoding }) => encoding && encoding !== "indicator").map(({ name, header }) => [name, header]);
  if (table === result?.table) setOptions(getElement("against"), [["", "default"], ...options]);
}

function renderDiagnostics({ templates = [], remarks = [], tables = [], form_statuses: statuses = [], law_names: names = "" }) {
  getElement("constants").replaceChildren(
    ...templates.flatMap(({ math, parameters }) => [
      createHtml("div", {}, buildTree(math)),
      createHtml("table", {}, parameters.map(({ name, scope, value, error, unit, interval, meaning }) =>
        createRow("td", [name, scope, value, error, unit, interval && `95%: ${interval}`, meaning]),
      )),
    ]),
  );
  getElement("remarks").replaceChildren(...remarks.map((remark) => createHtml("li", {}, remark)));
  getElement("details").replaceChildren(
    ...tables.flatMap(({ title, headers, rows }) => [
      createHtml("h3", {}, title),
      createHtml("table", {},
        createRow("th", headers),
        rows.map((cells) => createRow("td", cells.map((cell) => buildTree(cell)))),
      ),
    ]),
  );
  getElement("law-names").textContent = names;
  getElement("form-statuses").replaceChildren(
    ...statuses.map(({ is_settled: isSettled, label, explanation }) =>
      createHtml("p", {},
        createHtml("span", { class: `badge ${isSettled ? "supported" : "approximate"}` }, label.replace("Form", "form")),
        createHtml("span", { class: "muted" }, explanation),
      ),
    ),
  );
}

function renderShownEntry() {
  const [index, isAssessed] = [getShownIndex(), isAssessedLawShown()];
  const entry = result.front[index];
  const hasVerdict = isAssessed || !result.handle;
  getElement("diagnostics").hidden =
    !isAssessed || ![result.templates, result.remarks, result.tables].flat().length;
  getElement("law-names").hidden = getElement("form-statuses").hidden = !isAssessed;
  getElement("verdict").textContent = hasVerdict ? result.verdict : `complexity ${entry.complexity}`;
  getElement("verdict").className = `badge ${hasVerdict ? result.verdict : ""}`;
  getElement("reason").textContent = hasVerdict ? result.reason : "This is not the equation that the search selected.";
  getElement("text").textContent = isAssessed ? result.text : `${result.target} = ${entry.rounded}`;
  const fileStem = `${result.table}-${result.target}${isAssessed ? "" : `-complexity-${entry.complexity}`}`;
  getElement("downloads").replaceChildren(
    ...Object.entries(result.formats ?? {}).map(([format, label]) => {
      const href = buildUrl("download", { result: result.handle, format, ...(isAssessed ? {} : { entry: index }) });
      return createHtml("a", { class: "button", href, download: fileStem + format }, `↓ ${label}`);
    }),
  );
  showFront({
    entries: result.front,
    errorName: result.error_name,
    selectedIndex: result.selected_index,
    shownIndex: index,
    onChoose: chooseEntry,
  });
  updateEquation();
}

function chooseEntry(index) {
  if (result.is_front_locked) return;
  chosenComplexity = result.front[index].complexity;
  renderShownEntry();
}

function getEquationRequest() {
  if (!result) return null;
  const columnWidth = parseInt(getComputedStyle(getElement("plots")).gridTemplateColumns);
  const style = { against: getElement("against").value, ...getPlotStyle(columnWidth) };
  const index = getShownIndex();
  if (result.handle) return ["plot", { result: result.handle, entry: isAssessedLawShown() ? null : index, ...style }];
  return ["equation", { table: result.table, target: result.target, equation: result.front[index].equation, ...style }];
}

const updateEquation = createUpdater(getEquationRequest, (view) => {
  getElement("typeset").replaceChildren(...(view?.maths ?? []).map((math) => buildTree(math)));
  getElement("plots").replaceChildren(...(view?.plots ?? []).map(createImage));
  getElement("plot-error").textContent = view?.plot_error ?? "";
  scaleEquationsToFit();
});

function scaleEquationsToFit() {
  const elements = [...getElement("typeset").children];
  for (const element of elements) element.style.fontSize = "";
  const width = Math.max(...elements.map((element) => element.getBoundingClientRect().width));
  const maxScale = elements.length > 1 ? MAX_SYSTEM_MATH_SCALE : 1;
  const scale = Math.max(MIN_MATH_SCALE, Math.min(maxScale, (0.98 * getElement("typeset").clientWidth) / width));
  for (const element of elements) element.style.fontSize = `${scale}em`;
}

function updatePlots() {
  if (!result) return;
  scaleEquationsToFit();
  updateEquation();
  updateFrontPlot();
}

getElement("against").onchange = darkScheme.onchange = updatePlots;
new ResizeObserver(updatePlots).observe(getElement("text").parentElement);
getElement("copy").onclick = async ({ target: button }) => {
  await navigator.clipboard.writeText(isAssessedLawShown() ? result.equation : result.front[getShownIndex()].equation);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1200);
};
