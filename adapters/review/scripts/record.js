// Changing the open record. Each change names it and the version on show, and the server decides what comes of it.
import {
  addressOf,
  cellAt,
  entryOf,
  focusAfter,
  focusOn,
  focusOnFirst,
  focusWithin,
  isOneCell,
  isUnsent,
  replaceForm,
} from "cells";
import { goOn, listed, next, show, stopAtUnsentText } from "places";
import { ask, byId, say } from "server";
import { inTurn, redraw, refuse, shown } from "steps";
import { noteTyped, remember, tab, typedIn } from "tab";

const AT_A_GLANCE_MS = 500; // Nobody has read a cell sooner than this after a key brought them to it.
const QUIET_MS = 700;
let arrivedAt = -Infinity;
let comingBack;

// Gives "stored", "refused" or "moved on". `again` is text that would say the same as a refused pick.
async function store(fields, again) {
  const { id, stamp } = shown;
  const answer = await ask("change", { id, stamp, ...listed(), ...fields });
  if (answer.problem) return keepRefused(answer, fields.address, again);
  noteStored(id, fields, answer.undo);
  if (answer.has_moved_on) {
    Object.assign(byId("last"), { innerHTML: answer.last, hidden: false });
    await show(answer);
    arrivedAt = performance.now();
    return "moved on";
  }
  showForm(answer);
  if (!document.querySelector(".unsent:not(.just-typed)")) say("problem", "");
  return "stored";
}

function showForm({ id, stamp, form }) {
  shown.stamp = stamp;
  say("notice", "");
  redraw(() => replaceForm(id, form));
}

function keepRefused(answer, address, again) {
  if (answer.form && again !== undefined) noteTyped(shown.id, address, again);
  if (answer.record) show(answer);
  else if (answer.form) showForm(answer);
  else if (typedIn(shown.id).some((typed) => typed.address === address)) cellAt(address).classList.add("unsent");
  refuse(answer.problem);
  // The person may be about to type the next cell, and that text must not land in this one.
  const { id } = shown;
  const comeBack = () => id === shown.id && focusOn(cellAt(address) ?? document.querySelector("[data-waiting]"));
  if (!isOneCell() && !document.querySelector(".just-typed")) comingBack = setTimeout(comeBack, QUIET_MS);
  return "refused";
}

for (const event of ["keydown", "pointerdown"]) addEventListener(event, () => clearTimeout(comingBack));

function noteStored(id, { action, address, text }, version) {
  for (const typed of typedIn(id)) {
    const isReplaced = typed.address === address && (action !== "type" || typed.text === text);
    const isBeingTyped = typed.address === address && cellAt(address)?.classList.contains("just-typed");
    if ((isReplaced && !isBeingTyped) || action === "clear") noteTyped(id, typed.address, undefined);
  }
  if (version) tab.done.push({ id, version });
  remember();
}

function answerCell(cell, fields, { movesOn = true, again } = {}) {
  const address = addressOf(cell);
  const isWhole = cell.classList.contains("whole");
  delete cell.dataset.waiting;
  cell.classList.remove("unsent", "editing", "just-typed");
  const step = async () => {
    const result = await store({ address, stays: !movesOn, ...fields }, again);
    if (result === "stored" && isWhole) focusWithin(address);
  };
  inTurn(step, { dropsKeys: isWhole || (isOneCell() && movesOn) });
  if (movesOn && !isWhole && !isOneCell()) focusAfter(cell);
}

export function pick(offer, options) {
  const cell = offer.closest(".cell");
  const { action = "pick", number = 0, again } = offer.dataset;
  focusOn(cell);
  answerCell(cell, { action, number: Number(number) }, { again, ...options });
  arrivedAt = options ? -Infinity : performance.now();
}

export function submit(cell, options) {
  const entry = entryOf(cell);
  const isAnswered =
    cell.classList.contains("checked") || (shown.stepsLeft && "first" in cell.dataset && !("waiting" in cell.dataset));
  if (isUnsent(cell)) answerCell(cell, { action: "type", text: entry.value }, options);
  else if (performance.now() - arrivedAt < AT_A_GLANCE_MS) return;
  else if (entry && !isAnswered) answerCell(cell, { action: "confirm" }, options);
  else if (isOneCell()) next();
  else if (!("waiting" in cell.dataset)) focusAfter(cell);
}

// Adds, removes, clears, allows or denies.
export function act(control) {
  const address = "address" in control.dataset ? addressOf(control) : undefined;
  const step = async () => {
    if ((await store({ action: control.dataset.action, address, text: control.value })) !== "stored") return;
    if (address === undefined) focusOnFirst();
    else focusWithin(address);
  };
  inTurn(step, { dropsKeys: true });
}

// The answers before it may still be on their way, so only they can tell whether the record is finished.
export function finish({ confirms }) {
  const step = () => {
    if (stopAtUnsentText()) return;
    const isFinished = Boolean(document.querySelector("[data-command=next]"));
    return isFinished && !confirms ? goOn() : store({ action: "confirm all" });
  };
  inTurn(step, { dropsKeys: true });
}

export function undo() {
  const step = async () => {
    const done = tab.done.at(-1);
    if (!done) return;
    const answer = await ask(done.version ? "undo" : "open", { id: done.id, number: done.version }).finally(() => {
      tab.done.pop();
      tab.passed = tab.passed.filter((id) => id !== done.id);
      remember();
    });
    if (answer.problem) return refuse(answer.problem);
    byId("last").hidden = true;
    show(answer);
    if (done.version) say("notice", "Your last change here is undone.");
  };
  inTurn(step, { dropsKeys: true });
}
