// Typing is never a command. A key that could begin a word is held, until the next key or a pause tells which it was.
import {
  activeCell,
  beginTyping,
  dropTyped,
  entryOf,
  focusOnNeighbour,
  isBeingEdited,
  isOneCell,
  isUnsent,
  openForTyping,
  takesAnyText,
} from "cells";
import { moveInList } from "list";
import { skip, toList } from "places";
import { act, finish, pick, submit, undo } from "record";
import { byId } from "server";
import { scrollSource } from "source";
import { shown } from "steps";

const ALONE_MS = 500;
const SLOW_TYPING_MS = 2000;
const MODIFIERS = ["Shift", "CapsLock", "Control", "Alt", "AltGraph", "Meta"];
let held;
let strayAt = -Infinity; // When a character last went nowhere. The rest of its word is no command either.

const isCharacter = (event) => [...event.key].length === 1;
const wordStarts = (cell) => JSON.parse(cell?.dataset.starts ?? "[]");

// Each has `run`. One that could begin a word also has `goesOnWith`, which says whether a character makes it one.
function commandFor(key, cell) {
  const controls = [
    ...(cell ?? byId("answer") ?? byId("record")).querySelectorAll(cell ? "[data-key]" : ".actions [data-key]"),
  ];
  const control = controls.find((one) => one.dataset.key === key);
  if (takesAnyText(cell)) {
    if (control)
      return {
        run: () => pick(control, { movesOn: false }),
        atEnter: () => pick(control),
        goesOnWith: () => true,
        stays: true,
      };
    if (key === "t") return { run: () => openForTyping(cell), goesOnWith: (next) => /\p{Ll}/u.test(next) };
    return undefined;
  }
  const starts = wordStarts(cell).filter((start) => start.startsWith(key));
  const goesOnWith = starts.length ? (next) => starts.includes(key + next.toLowerCase()) : undefined;
  if (control && cell) return { run: () => pick(control), atEnter: () => pick(control), goesOnWith };
  if (control) return { run: () => control.focus() }; // What cannot be undone takes a second key.
  if (key === "t" && entryOf(cell)) return { run: () => openForTyping(cell), goesOnWith };
  if (key === "s" && shown.id) return { run: skip, goesOnWith: (next) => next !== key };
  if (key === "u") return { run: undo, goesOnWith: (next) => next !== key };
  if (key === "/") return { run: shown.id ? toList : () => byId("search").focus() };
}

function release() {
  const was = held;
  clearTimeout(held?.timer);
  held = undefined;
  return was;
}

function hold(key, command) {
  held = { ...command, key, id: shown.id, timer: setTimeout(afterAPause, ALONE_MS) };
}

// In a text, even a slow typist can go on with the word, since the pick leaves the focus where it is.
function afterAPause() {
  const was = release();
  if (was.id !== shown.id) return;
  commandFor(was.key.toLowerCase(), activeCell())?.run();
  if (was.stays) held = { ...was, atEnter: undefined, hasRun: true, timer: setTimeout(release, SLOW_TYPING_MS) };
}

// Says whether `event` has been used up.
function settleHeld(event) {
  const was = release();
  const command = commandFor(was.key.toLowerCase(), activeCell());
  const isLastKey = ["Enter", "Tab"].includes(event.key);
  if (was.id !== shown.id || (was.hasRun && !isCharacter(event))) return false;
  if (isLastKey && was.atEnter) {
    command?.atEnter();
    return true;
  }
  if (isCharacter(event) && !was.goesOnWith(event.key)) command?.run();
  else if (entryOf(activeCell())) beginTyping(activeCell(), was.key);
  else strayAt = performance.now();
  return false;
}

function onCharacter(event, cell) {
  if (cell && isBeingEdited(cell) && event.target === entryOf(cell)) return;
  const isCapital = /\p{L}/u.test(event.key) && (event.shiftKey || event.getModifierState("CapsLock"));
  const isInAWord = performance.now() - strayAt < ALONE_MS;
  const command = isCapital || isInAWord ? undefined : commandFor(event.key.toLowerCase(), cell);
  if (command) {
    event.preventDefault();
    if (event.repeat) return;
    if (command.goesOnWith) hold(event.key, command);
    else command.run();
  } else if (entryOf(cell) && !event.target.matches("summary")) openForTyping(cell);
  else if (event.key !== " ") strayAt = performance.now();
}

function actionInRecord(event, cell) {
  const { key, target } = event;
  const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (event.altKey) return direction && (() => scrollSource(direction));
  if (event.ctrlKey || event.metaKey) return key === "Enter" && (() => confirmAllFrom(cell));
  if (key === "PageDown") return skip;
  if (key === "PageUp") return () => history.back();
  if (key === "Enter" && target.matches("input.add")) return () => act(target);
  if (key === "Enter" && !event.shiftKey && target.matches(".entry")) return () => submit(cell);
  if (key === "Escape" && entryOf(cell)) return () => escape(cell);
  if (direction && !(cell && isBeingEdited(cell)) && target !== byId("source"))
    return () => focusOnNeighbour(cell, direction);
  if (["ArrowLeft", "ArrowRight", "Home", "End", "F2"].includes(key) && target === entryOf(cell))
    cell.classList.add("editing");
}

function escape(cell) {
  if (isBeingEdited(cell)) dropTyped(shown.id, cell);
  else if (takesAnyText(cell)) byId("answer").focus();
}

function confirmAllFrom(cell) {
  if (isOneCell()) return submit(document.querySelector(".cell"));
  if (cell && isUnsent(cell)) submit(cell, { movesOn: false });
  if (byId("answer").querySelector(".form")) finish({ confirms: true });
}

function actionInList({ key, target }) {
  const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
  return direction && target.type !== "radio" && (() => moveInList(direction));
}

function onKey(event) {
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (event.isComposing || MODIFIERS.includes(event.key)) return;
  if (/^F([013-9]|1\d)$/.test(event.key) || (isShortcut && isCharacter(event))) return void release();
  const isUsedUp = held && settleHeld(event);
  if (isUsedUp || shown.isBusy || (event.key === "Enter" && event.repeat)) return event.preventDefault();
  const cell = shown.id ? activeCell() : undefined;
  if (isCharacter(event)) {
    if (!event.target.matches("input:not([type=radio])")) onCharacter(event, cell);
    return;
  }
  const action = shown.id ? actionInRecord(event, cell) : actionInList(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
}

document.addEventListener("keydown", onKey);
document.addEventListener("pointerdown", release);
