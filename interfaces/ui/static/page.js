// Follows the server's state, and decides which table and which result are in view.

import { CONNECTION_ERROR, getCached, postJson, showError } from "./api.js";
import { showChat } from "./chat.js";
import { createHtml, getElement, setOptions } from "./dom.js";
import { hideResult, showProgress, showResult } from "./result.js";
import { saveState, savedState } from "./saved_state.js";
import { showForm, showSearchStatus } from "./search_form.js";
import { listenForFiles, showPreview } from "./tables.js";

let state = null;
let formTable = null; // the handle of the table that the form and the preview show

const events = new EventSource("api/events");
events.onerror = () => showError(CONNECTION_ERROR);
events.onopen = () => showError("");
events.onmessage = ({ data }) => {
  const previous = state;
  state = JSON.parse(data);
  showSearchStatus(state);
  showChat(state);
  if (String(state.tables) !== String(previous?.tables)) listTables();
  if (state.results.length !== previous?.results.length) listResults();
  if (!previous) restoreView();
  else if (state.selection.change_count !== previous.selection.change_count) showSelection(state.selection);
  else if (previous.progress && !state.progress) restoreView(); // the search failed
  if (state.progress) showProgress(state.progress);
};

function restoreView() {
  showSelection(state.tables.includes(savedState.table) ? savedState : state.selection);
}

function showSelection({ table, result }) {
  if (state.results.some(([handle]) => handle === result) && !state.progress) selectResult(result);
  else if (table) selectTable(table);
  else showWelcome();
}

function showWelcome() {
  formTable = null;
  hideResult();
  getElement("search").hidden = getElement("preview").hidden = true;
  getElement("welcome").hidden = false;
}

async function showTable(handle) {
  if (handle === formTable) return;
  formTable = handle;
  const table = { ...(await getCached("table", handle)), handle };
  if (handle !== formTable) return;
  listTables();
  showForm(table);
  showPreview(table);
  getElement("welcome").hidden = true;
}

function selectTable(handle) {
  markResult(null);
  saveState({ table: handle, result: null });
  if (!state.progress) hideResult();
  return showTable(handle);
}

async function selectResult(handle) {
  markResult(handle);
  saveState({ result: handle });
  const table = await showResult(handle);
  if (!table) return;
  saveState({ table });
  await showTable(table);
}

function listTables() {
  setOptions(getElement("table"), state.tables.map((handle) => [handle, handle]), formTable);
}

function listResults() {
  getElement("history").hidden = !state.results.length;
  getElement("results").replaceChildren(
    ...state.results.toReversed().map(([handle, headline]) =>
      createHtml("button", { value: handle, title: headline, onclick: () => selectResult(handle) },
        createHtml("b", {}, handle), headline),
    ),
  );
  markResult(savedState.result);
}

function markResult(handle) {
  for (const button of getElement("results").children) button.ariaCurrent = button.value === handle || null;
}

getElement("table").onchange = ({ target }) => selectTable(target.value);
getElement("remove").onclick = () =>
  confirm(`Remove ${formTable} and its results from this thread?`) && postJson("remove", { table: formTable });
listenForFiles();
