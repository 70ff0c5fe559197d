// The form's cells: where the focus goes, and what has been typed but is not yet stored.
import { byId } from "server";
import { noteTyped, typedIn } from "tab";

const all = (selector) => [...byId("answer").querySelectorAll(selector)];

export const addressOf = (element) => JSON.parse(element.closest("[data-address]").dataset.address);
export const cellAt = (address) => all(".cell").find((cell) => addressOf(cell) === address);
export const isOneCell = () => Boolean(document.querySelector(".one-cell"));
export const entryOf = (cell) => cell?.querySelector("textarea");
export const takesAnyText = (cell) => Boolean(cell && "free" in cell.dataset);
export const isUnsent = (cell) => cell.classList.contains("unsent");
export const isBeingEdited = (cell) => isUnsent(cell) || cell.classList.contains("editing");

// Keys are for the cell in focus. A record with one answer has no other, unless Escape has left its text.
export function activeCell() {
  return document.activeElement.closest(".cell") ?? document.querySelector(".one-cell .cell:not([data-free])");
}

export function openForTyping(cell) {
  focusOn(cell);
  cell.classList.add("editing");
}

export function beginTyping(cell, text) {
  openForTyping(cell);
  entryOf(cell).value = text;
  entryOf(cell).dispatchEvent(new Event("input", { bubbles: true }));
}

export function dropTyped(id, cell) {
  entryOf(cell).value = entryOf(cell).defaultValue;
  noteTyped(id, addressOf(cell), undefined);
  cell.classList.remove("unsent", "editing", "just-typed");
  focusOn(cell);
}

export function focusOn(element) {
  const target = element?.querySelector(".entry") ?? element ?? byId("answer");
  target.focus();
  if (target.select && !isUnsent(element)) target.select();
  else target.setSelectionRange?.(target.value.length, target.value.length);
}

export function focusOnFirst() {
  if (matchMedia("(pointer: coarse)").matches) return; // That would raise a keyboard over the source.
  const [first] = [
    ...all(".unsent"),
    ...all("[data-waiting][data-first]"),
    ...all("[data-waiting]"),
    ...all(".one-cell .cell, .form > .whole"),
  ];
  focusOn(first);
}

// After a doubtful cell comes the next that waits. After any other comes its neighbour.
export function focusAfter(cell) {
  const stops = all("first" in cell.dataset ? ".cell[data-waiting], .cell:focus-within" : ".cell, button.add");
  const place = stops.indexOf(cell);
  const others = [...stops.slice(place + 1), ...("first" in cell.dataset ? stops.slice(0, Math.max(place, 0)) : [])];
  focusOn(others[0] ?? all("[data-place=primary]")[0]);
}

export function focusOnNeighbour(cell, direction) {
  const cells = all(".cell");
  focusOn(cells[cells.indexOf(cell) + direction] ?? cell ?? cells[0]);
}

// After a row was added, kept or removed.
export function focusWithin(address) {
  const waiting = all("[data-waiting]");
  const inside = waiting.filter((cell) => !address || `${addressOf(cell)}.`.startsWith(`${address}.`));
  const newest = inside.find((cell) => cell.closest(".row") === inside.at(-1).closest(".row"));
  focusOn(newest ?? waiting[0] ?? all("[data-place=primary]")[0]);
}

export function restoreTyped(id) {
  for (const { address, text } of typedIn(id)) {
    const entry = cellAt(address)?.querySelector("textarea");
    if (!entry) continue;
    entry.value = text;
    entry.closest(".cell").classList.add("unsent");
  }
}

// The person may be typing in another cell by now, so their place and their text stay as they are.
export function replaceForm(id, html) {
  const focused = document.activeElement;
  const cell = focused.closest(".cell");
  const wasInside = byId("answer").contains(focused);
  const { selectionStart, selectionEnd } = focused;
  const { scrollTop } = byId("answer");
  byId("answer").innerHTML = html;
  byId("answer").scrollTop = scrollTop;
  restoreTyped(id);
  if (!wasInside) return;
  const same = cell
    ? cellAt(addressOf(cell))
    : all("[data-place]").find((one) => one.dataset.place === focused.dataset.place);
  focusOn(same);
  if (cell && same && isBeingEdited(cell)) {
    same.classList.add("editing");
    same.classList.toggle("just-typed", cell.classList.contains("just-typed"));
    document.activeElement.setSelectionRange?.(selectionStart, selectionEnd);
  }
}
