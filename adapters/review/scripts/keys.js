// Typing is never a command. A key that could begin a word is a command only if it is pressed alone.
import { activeCell, addressOf, focusOn, focusOnNeighbour, isBeingEdited, isOneCell } from "cells";
import { moveInList } from "list";
import { act, finish, next, pick, shown, submit, toList, undo } from "record";
import { byId } from "server";
import { scrollSource } from "source";
import { noteTyped } from "tab";

const ALONE_MS = 500;
const MODIFIERS = ["Shift", "CapsLock", "Control", "Alt", "AltGraph", "Meta"];
let held; // A key that may yet turn out to be the first of a word.
let typedAt = -Infinity; // When a key last went nowhere. The rest of its word is no command either.

const isCharacter = (event) => [...event.key].length === 1;
const entryOf = (cell) => cell?.querySelector("textarea");

function edit(cell) {
  focusOn(cell);
  cell.classList.add("editing");
}

function commandFor(key, cell) {
  const control = [...(cell ?? byId("record")).querySelectorAll(cell ? "[data-key]" : "#answer .actions [data-key]")].find((one) => one.dataset.key === key);
  if (control && cell) return { run: () => pick(control), mustBeAlone: "alone" in control.dataset, picks: true };
  if (control) return { run: () => control.focus() }; // What cannot be undone takes a second key.
  if (key === "t" && entryOf(cell)) return { run: () => edit(cell), mustBeAlone: "words" in cell.dataset };
  if (key === "s" && shown.id) return { run: () => next({ isSkip: true }), mustBeAlone: true, repeats: true };
  if (key === "u") return { run: undo, mustBeAlone: true, repeats: true };
  if (key === "/") return { run: shown.id ? toList : () => byId("search").focus(), mustBeAlone: Boolean(entryOf(cell)) };
}

function release() {
  const was = held;
  clearTimeout(held?.timer);
  held = undefined;
  return was;
}

function hold(key, command, cell) {
  const { id } = shown;
  const run = () => id === shown.id && commandFor(key.toLowerCase(), activeCell())?.run();
  held = { ...command, key, run, timer: setTimeout(() => release().run(), ALONE_MS), hasEntry: Boolean(entryOf(cell)) };
}

// Says whether `event` is still to be handled.
function settleHeld(event) {
  const was = release();
  const opensTheCell = was.key === "t" && isCharacter(event) && !/\p{Ll}/u.test(event.key);
  if (opensTheCell || (was.repeats && event.key === was.key)) was.run();
  else if (event.key === "Escape") return false;
  else if (!isCharacter(event) && (was.picks || !was.hasEntry)) {
    was.run();
    return false;
  } else if (was.hasEntry) {
    edit(activeCell());
    entryOf(activeCell()).value = was.key;
    entryOf(activeCell()).dispatchEvent(new Event("input", { bubbles: true }));
  } else typedAt = performance.now();
  return true;
}

function onCharacter(event, cell) {
  if (cell && isBeingEdited(cell) && event.target === entryOf(cell)) return;
  const isCapital = event.shiftKey && /\p{L}/u.test(event.key);
  const isInAWord = performance.now() - typedAt < ALONE_MS;
  const command = isCapital || isInAWord ? undefined : commandFor(event.key.toLowerCase(), cell);
  if (!command) {
    if (event.key === " " && event.target.matches("button, summary, input")) return;
    if (entryOf(cell)) edit(cell);
    else typedAt = performance.now();
    return;
  }
  event.preventDefault();
  if (event.repeat) return;
  if (command.mustBeAlone) hold(event.key, command, cell);
  else command.run();
}

function drop(cell) {
  entryOf(cell).value = entryOf(cell).defaultValue;
  noteTyped(shown.id, addressOf(cell), undefined);
  cell.classList.remove("unsent", "editing");
  focusOn(cell);
}

function actionInRecord(event, cell) {
  const { key, target } = event;
  const isEditing = cell && isBeingEdited(cell);
  const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (event.altKey) return direction && (() => scrollSource(direction));
  if (event.ctrlKey || event.metaKey) return key === "Enter" && (() => finishFrom(cell));
  if (key === "PageDown") return () => next({ isSkip: true });
  if (key === "PageUp") return () => history.back();
  if (key === "Enter" && target.matches("input.add")) return () => act(target);
  if (key === "Enter" && !event.shiftKey && target.matches(".entry")) return () => submit(cell);
  if (key === "Escape" && entryOf(cell)) return () => drop(cell);
  if (direction && !isEditing && target !== byId("source")) return () => focusOnNeighbour(cell, direction);
  if (["ArrowLeft", "ArrowRight", "Home", "End", "F2"].includes(key) && target === entryOf(cell)) cell.classList.add("editing");
}

function finishFrom(cell) {
  if (cell?.classList.contains("unsent") || isOneCell()) submit(cell, { movesOn: false });
  if (!isOneCell() && byId("answer").querySelector(".form")) finish({ confirms: true });
}

function actionInList({ key, target }) {
  const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
  return direction && target.type !== "radio" && (() => moveInList(direction));
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || MODIFIERS.includes(event.key)) return;
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isShortcut && isCharacter(event)) return;
  if ((held && !settleHeld(event)) || shown.isBusy) return /^F\d/.test(event.key) || event.preventDefault();
  if (event.key === "Enter" && event.repeat) return event.preventDefault();
  const cell = shown.id ? activeCell() : undefined;
  if (isCharacter(event)) return event.target.matches("input:not([type=radio])") || onCharacter(event, cell);
  const action = shown.id ? actionInRecord(event, cell) : actionInList(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
document.addEventListener("pointerdown", release);
