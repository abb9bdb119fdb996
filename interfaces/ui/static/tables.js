// Loading tables, and the preview of one.

import { postJson, showError, uploadFile } from "./api.js";
import { createHtml, createRow, getElement } from "./dom.js";

export function showPreview({ handle, row_count: rowCount, columns, preview, notes }) {
  getElement("preview").replaceChildren(
    createHtml("header", {},
      createHtml("h2", {}, handle),
      createHtml("span", { class: "muted" }, `${rowCount.toLocaleString()} rows`),
    ),
    createHtml("div", {}, createHtml("table", {},
      createRow("th", columns.map(({ header }) => header)),
      preview.map((cells) => createRow("td", cells)),
    )),
    ...notes.map((note) => createHtml("p", { class: "muted" }, note)),
  );
}

/** Handles chosen and dropped files. The server then selects the new table. */
export function listenForFiles() {
  const layoutForm = getElement("layout");

  async function loadFile(file, sheet = "") {
    showError("");
    layoutForm.hidden = false;
    layoutForm.onchange = () => loadFile(file, sheet);
    const { sheets } = await uploadFile(file, { sheet, ...Object.fromEntries(new FormData(layoutForm)) });
    if (!sheets) return;
    getElement("sheets").replaceChildren(
      createHtml("span", { class: "muted" }, `Choose a sheet of ${file.name}:`),
      ...sheets.map((name) => createHtml("button", { onclick: () => loadFile(file, name) }, name)),
    );
  }

  async function loadFiles(files) {
    getElement("sheets").replaceChildren();
    layoutForm.reset();
    for (const file of files) await loadFile(file);
  }

  layoutForm.onsubmit = (event) => event.preventDefault();
  getElement("example").onclick = () => postJson("example");
  getElement("file").onchange = ({ target: input }) => {
    loadFiles([...input.files]);
    input.value = ""; // so that the same file can be chosen again after it is edited
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") loadFiles([...event.dataTransfer.files]);
    });
  }
}
