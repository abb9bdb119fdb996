// What the user has entered and is looking at. The server stores it, so that a reload or a restart restores it.

import { createUpdater, getCached } from "./api.js";

export const { options: optionFields, saved: savedState } = await getCached("form");

const postState = createUpdater(() => ["form", savedState]);

export function saveState(changes) {
  Object.assign(savedState, changes);
  return postState();
}
