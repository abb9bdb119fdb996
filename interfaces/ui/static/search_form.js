// The form that starts a search, or a fit if it holds an equation. Each table has its own values.

import { postJson, showError } from "./api.js";
import { createHtml, getElement, setOptions } from "./dom.js";
import { optionFields, saveState, savedState } from "./saved_state.js";

const form = getElement("search");
const isUsable = ({ encoding }) => Boolean(encoding);
const isNumeric = ({ encoding }) => isUsable({ encoding }) && encoding !== "indicator";
const PROMINENT_FIELDS = ["hints", "equation"];
const getCommand = () => (form.elements.equation.value.trim() ? "fit" : "discover");

let table = null; // the view of the table that the form is for, with its `handle`
let isSubmitting = false;

/** Builds the form for `tableView`, with the values that were last entered for it. */
export function showForm(tableView) {
  table = tableView;
  hideFormError();
  const numeric = table.columns.filter(isNumeric);
  const target = numeric.findLast(({ kind, encoding }) => kind === "input" && encoding === "number") ?? numeric.at(-1);
  const targets = [...numeric.map(({ name, header }) => [name, header]), ["", "every column, for rates of change"]];
  setOptions(getElement("target"), targets, target?.name);
  getElement("inputs").replaceChildren(
    ...table.columns.filter(isUsable).map((column) => createCheckbox("input", column, column.kind === "input")),
  );
  const prominentFields = PROMINENT_FIELDS.map((name) => optionFields.find((field) => field.name === name));
  getElement("prominent-fields").replaceChildren(...prominentFields.map(createField));
  getElement("options").replaceChildren(...optionFields.filter((field) => !prominentFields.includes(field)).map(createField));
  getElement("time").value = getElement("time").max;
  restoreValues(savedState.fields[table.handle]);
  updateDependentControls();
  form.hidden = false;
  if (!target) showError(`${table.handle} has no column of numbers that vary.`);
}

/** Both buttons stay in place, so that a double click cannot hit Stop, and neither loses the focus. */
export function showSearchStatus({ searching, progress, time }) {
  getElement("time").max = time;
  getElement("discover").ariaDisabled = searching;
  getElement("stop").ariaDisabled = !progress;
}

function createCheckbox(name, column, checked) {
  const checkbox = createHtml("input", { type: "checkbox", name, value: column.name, checked });
  return createHtml("label", { class: "checkbox", title: column.range }, checkbox, column.header);
}

function createField({ name, label, example, help, control, choices }) {
  const attributes = { title: help, "data-option": name };
  if (control === "columns") {
    const checkboxes = table.columns.filter(isNumeric).map((column) => createCheckbox(name, column, false));
    return createHtml("fieldset", attributes, createHtml("legend", {}, label), checkboxes);
  }
  if (control === "checkbox") {
    const checkbox = createHtml("input", { type: "checkbox", name, value: "true" });
    return createHtml("label", { ...attributes, class: "checkbox" }, checkbox, label);
  }
  const input = control !== "text"
    ? createHtml("select", { name })
    : createHtml("input", { name, placeholder: example, autocomplete: "off", spellcheck: "false" });
  if (control === "column") setOptions(input, [["", "none"], ...table.columns.map((c) => [c.name, c.header])]);
  if (control === "choice") setOptions(input, choices);
  return createHtml("label", attributes, label, input);
}

function restoreValues(entries) {
  for (const element of entries ? form.querySelectorAll("[name]") : []) {
    const values = entries.filter(([name]) => name === element.name).map(([, value]) => value);
    if (element.type === "checkbox") element.checked = values.includes(element.value);
    else if (values.length) element.value = values[0];
  }
}

/** Returns the text of each option that is set and applies, by name. */
function readOptions() {
  const values = new FormData(form);
  const entries = optionFields
    .filter(({ commands }) => commands.includes(getCommand()))
    .map(({ name }) => [name, values.getAll(name).join(",")]);
  return Object.fromEntries(entries.filter(([, text]) => text.trim()));
}

function updateDependentControls() {
  for (const label of getElement("inputs").children) label.hidden = label.control.value === getElement("target").value;
  const [options, command] = [readOptions(), getCommand()];
  const applies = (option) => optionFields.find(({ name }) => name === option).commands.includes(command);
  for (const element of form.querySelectorAll("[data-option]")) {
    element.hidden = element.dataset.option !== "equation" && !applies(element.dataset.option);
  }
  for (const element of form.querySelectorAll(".search-only")) element.hidden = command === "fit";
  getElement("discover").textContent = command === "fit" ? "Fit the equation" : "Find the equation";
  const setFields = optionFields.filter(({ name }) => name in options && !PROMINENT_FIELDS.includes(name));
  getElement("set-options").textContent = setFields.map(({ label }) => label).join(", ");
  getElement("suggestions").replaceChildren(
    ...table.suggestions
      .filter(({ option }) => !(option in options) && applies(option))
      .map((suggestion) => createHtml("button", { type: "button", onclick: () => applySuggestion(suggestion) }, suggestion.label)),
  );
}

function applySuggestion({ option, value }) {
  form.elements[option].value = value;
  if (option === "ode") getElement("target").value = "";
  getElement("discover").focus();
  handleInput();
}

function handleInput() {
  updateDependentControls();
  saveState({ fields: { ...savedState.fields, [table.handle]: [...new FormData(form)] } });
}

/** Shows `message` under the option `field`, or else above the buttons. */
function showFormError({ message, field }) {
  const error = Object.assign(getElement("form-error"), { textContent: message, hidden: false });
  const container = field && form.querySelector(`[data-option=${field}]`);
  container?.closest("details")?.setAttribute("open", "");
  if (container) container.after(error);
  else getElement("search-buttons").before(error);
  error.scrollIntoView({ block: "nearest" });
}

/** Also moves the element out of the containers that `showForm` empties. */
function hideFormError() {
  getElement("search-buttons").before(Object.assign(getElement("form-error"), { hidden: true }));
}

form.oninput = (event) => event.target.name && handleInput();
form.onsubmit = async (event) => {
  event.preventDefault();
  if (isSubmitting || getElement("discover").ariaDisabled === "true") return;
  showError("");
  hideFormError();
  const checkboxes = [...getElement("inputs").querySelectorAll("label:not([hidden]) input")];
  const listNames = (checked) => checkboxes.filter((box) => box.checked === checked).map((box) => box.value);
  const invalidNames = table.columns.filter(({ kind }) => kind === "invalid").map(({ name }) => name);
  const searchArguments = {
    ignore: [...listNames(false), ...invalidNames],
    // Only needed to include an optional column. Otherwise an option may give a checked column another role.
    inputs: checkboxes.some((box) => box.checked && !box.defaultChecked) ? listNames(true) : null,
    time: getElement("time").valueAsNumber,
  };
  isSubmitting = true;
  await postJson("discover", {
    table: table.handle,
    target: getElement("target").value || null,
    typed: readOptions(),
    ...(getCommand() === "discover" ? searchArguments : {}),
  }).catch(showFormError);
  isSubmitting = false;
};
getElement("stop").onclick = () => getElement("stop").ariaDisabled === "true" || postJson("stop");
