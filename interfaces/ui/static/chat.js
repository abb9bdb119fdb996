// The conversation.

import { buildUrl, postJson, showError } from "./api.js";
import { buildTree, createHtml, getElement } from "./dom.js";
import { saveState, savedState } from "./saved_state.js";

const WELCOME_TEXT = "Ask about your table, or steer the search: “Try a saturating term in S”.";
const NO_MODEL_TEXT = `To chat, start again with a model, as in \`lawsmith ui --model ollama:qwen3\`.

Commands need none. Type \`/help\`, or fit your own idea with \`/fit y a*x + b\`.`;
const MAX_UNFOLDED_LINES = 5; // of a tool's reply
const FOLDED_LINE_COUNT = 2;
const AUTOSCROLL_DISTANCE = 60; // pixels from the end of the transcript

const transcript = getElement("transcript");
const messageInput = getElement("message");

let renderedEntries = []; // as JSON, so that only those that changed are rebuilt

export function showChat({ model, entries, busy }) {
  const isAtEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < AUTOSCROLL_DISTANCE;
  getElement("model").textContent = model ?? "no model";
  getElement("send").hidden = busy;
  getElement("interrupt").hidden = !busy;
  renderedEntries = [{ kind: "help", text: model ? WELCOME_TEXT : NO_MODEL_TEXT }, ...entries].map((entry, index) => {
    const json = JSON.stringify(entry);
    if (!transcript.children[index]) transcript.append(buildEntry(entry));
    else if (json !== renderedEntries[index]) transcript.children[index].replaceWith(buildEntry(entry));
    return json;
  });
  if (isAtEnd) scrollToEnd();
}

function scrollToEnd() {
  transcript.scrollTop = transcript.scrollHeight;
}

function buildEntry(entry) {
  const { kind, text, elements } = entry;
  if (kind === "tool") return buildToolEntry(entry);
  if (kind === "answer") return createHtml("div", { class: kind }, elements.map((element) => buildTree(element)));
  const parts = text.split(/`+([^`]+)`+/).map((part, index) => (index % 2 ? createHtml("code", {}, part) : part));
  return createHtml("p", { class: kind }, kind === "user" ? text : parts);
}

function buildToolEntry({ text, tool, arguments: argumentText, state, image }) {
  const lines = text.split("\n");
  const foldedLines = lines.length > MAX_UNFOLDED_LINES ? lines.splice(FOLDED_LINE_COUNT) : null;
  const url = buildUrl("image", { name: image });
  return createHtml("div", { class: `tool ${state}` },
    createHtml("b", {}, tool), " ", createHtml("code", { class: "muted" }, argumentText),
    createHtml("pre", {}, lines.join("\n")),
    foldedLines && createHtml("details", {}, createHtml("summary", {}, "more"), createHtml("pre", {}, foldedLines.join("\n"))),
    image
      ? createHtml("a", { href: url, target: "_blank" }, createHtml("img", { src: url, alt: text, onload: scrollToEnd }))
      : null,
  );
}

function setDraft(text) {
  messageInput.value = text;
  return saveState({ draft: text });
}

messageInput.value ||= savedState.draft;
messageInput.oninput = () => saveState({ draft: messageInput.value });
messageInput.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  getElement("say").requestSubmit();
};
getElement("say").onsubmit = async (event) => {
  event.preventDefault();
  const text = messageInput.value;
  if (!text.trim() || getElement("send").hidden) return;
  showError("");
  setDraft("");
  messageInput.focus();
  scrollToEnd();
  await postJson("say", { text, table: savedState.table, result: savedState.result }).catch((error) => {
    setDraft(messageInput.value || text);
    throw error;
  });
};
getElement("interrupt").onclick = (event) => {
  messageInput.focus();
  if (event.detail < 2) postJson("interrupt"); // Stop replaces Send, so it would get the second click of a double click
};
