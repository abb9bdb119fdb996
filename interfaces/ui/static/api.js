// Requests to the server, and the display of their errors.

import { getElement } from "./dom.js";

export const CONNECTION_ERROR =
  "The server cannot be reached. Start `lawsmith ui` again, with --resume to go on from here.";

/** Shows `message` at the top of the window, or hides the alert if `message` is empty. */
export function showError(message) {
  getElement("error").textContent = message;
  getElement("error").hidden = !message;
}

addEventListener("unhandledrejection", (event) => {
  showError(event.reason.message);
  event.preventDefault();
});

export const buildUrl = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;

async function fetchJson(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(CONNECTION_ERROR)));
  const body = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(body.error), { field: body.field });
  return body;
}

const responseCache = new Map();

/** Gets a table or a result by `handle`. Responses are cached, since what a handle refers to never changes. */
export function getCached(route, handle = "") {
  const url = buildUrl(route, { [route]: handle });
  if (!responseCache.has(url)) {
    responseCache.set(url, fetchJson(url));
    responseCache.get(url).catch(() => responseCache.delete(url));
  }
  return responseCache.get(url);
}

export const postJson = (route, body = {}) =>
  fetchJson(buildUrl(route), { method: "POST", body: JSON.stringify(body) });

export const uploadFile = (file, options) =>
  fetchJson(buildUrl("upload", { name: file.name, ...options }), { method: "POST", body: file });

/**
 * Returns a function that posts the [route, body] of `getRequest`, unless that is null or was the last one posted.
 * One request is in flight at a time. `showResponse` gets each response, or null if the request failed.
 */
export function createUpdater(getRequest, showResponse = () => {}) {
  let lastKey = null;
  let isInFlight = false;
  return async function update() {
    const request = isInFlight ? null : getRequest();
    if (!request || JSON.stringify(request) === lastKey) return;
    lastKey = JSON.stringify(request);
    isInFlight = true;
    let response = null;
    try {
      response = await postJson(...request);
    } finally {
      isInFlight = false;
      showResponse(response);
      update();
    }
  };
}
