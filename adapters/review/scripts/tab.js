// What belongs to this tab alone, and outlasts a reload. The answers themselves are in the journal.
const KEY = `review of ${document.body.dataset.journal}`;

export const tab = JSON.parse(sessionStorage.getItem(KEY)) ?? {
  id: crypto.randomUUID(),
  by: "",
  passed: [], // The records that it has skipped.
  done: [], // What undo takes back, the latest last.
  typed: [], // Text that is not yet stored: its record, its cell and the text.
};

export function remember() {
  sessionStorage.setItem(KEY, JSON.stringify(tab));
}

export function typedIn(id) {
  return tab.typed.filter((typed) => typed.id === id);
}

export function noteTyped(id, address, text) {
  tab.typed = tab.typed.filter((typed) => typed.id !== id || typed.address !== address);
  if (text !== undefined) tab.typed.push({ id, address, text });
  remember();
}

// The place is in the address, so that each record has its own, and Back works.
export function place() {
  const given = new URLSearchParams(location.hash.slice(1));
  return {
    record: given.get("record") ?? "",
    view: given.get("view") || "needs",
    search: given.get("search") ?? "",
    page: Number(given.get("page")) || 0,
  };
}

export function movePlace(changes, { replace = false } = {}) {
  const given = Object.entries({ ...place(), ...changes }).filter(([, value]) => value && value !== "needs");
  const hash = `#${new URLSearchParams(given)}`;
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
}
