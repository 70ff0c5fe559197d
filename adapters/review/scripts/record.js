// The open record. Each change names it and the version that is on show, and the server decides what comes of it.
import { addressOf, cellAt, focusAfter, focusOn, focusOnFirst, focusWithin, isOneCell, isUnsent, replaceForm, restoreTyped } from "cells";
import { showList } from "list";
import { ask, byId, say } from "server";
import { showSource } from "source";
import { movePlace, noteTyped, place, remember, tab, typedIn } from "tab";

export const shown = { id: "", stamp: "", isBusy: false, isReplacing: false, waitingSteps: 0 };
let line = Promise.resolve();
let round = 0; // A step of an earlier round was meant for something that is no longer on show.

// Steps go one at a time. While one `holds` the page, keys are dropped, since they cannot be meant for what follows.
function inTurn(step, { holds = false } = {}) {
  const own = round;
  shown.isBusy ||= holds;
  shown.waitingSteps++;
  line = line
    .then(() => own === round && step())
    .catch((error) => refuse(error.message))
    .finally(() => {
      if (holds) shown.isBusy = false;
      shown.waitingSteps--;
      byId("undo").disabled = !tab.done.length;
    });
}

function refuse(problem) {
  round++;
  say("problem", problem);
}

function listed() {
  const { view, search } = place();
  return { view, search, passed: tab.passed };
}

function quietly(replace) {
  shown.isReplacing = true;
  replace();
  shown.isReplacing = false;
}

function show(answer) {
  round++;
  say("problem", "");
  say("notice", answer.notice);
  if (answer.is_at_the_end) return toTheEnd();
  Object.assign(shown, { id: answer.id, stamp: answer.stamp });
  movePlace({ record: answer.id });
  byId("listing").hidden = true;
  quietly(() => Object.assign(byId("record"), { innerHTML: answer.record, hidden: false }));
  showSource(answer.id);
  restoreTyped(answer.id);
  focusOnFirst();
}

async function toTheEnd() {
  const skipped = tab.passed.length;
  tab.passed = [];
  remember();
  await closeRecord();
  say("notice", skipped ? "You have reached the end. What you skipped is still in the list." : "You have reached the end.");
}

async function closeRecord() {
  round++;
  shown.id = "";
  movePlace({ record: "" });
  quietly(() => Object.assign(byId("record"), { innerHTML: "", hidden: true }));
  await showList({ takesFocus: true });
}

export function toList() {
  inTurn(closeRecord, { holds: true });
}

export function toPlace() {
  const { record } = place();
  const step = async () => {
    try {
      show(await ask("open", { id: record }));
    } catch (error) {
      await closeRecord();
      throw error;
    }
  };
  inTurn(record ? step : closeRecord, { holds: true });
}

async function goOn({ isSkip = false } = {}) {
  const { id } = shown;
  const answer = await ask("next", { id, ...listed() });
  if (id) tab.passed.push(id);
  if (id && isSkip) tab.done.push({ id });
  remember();
  show(answer);
}

export function next(options) {
  inTurn(() => goOn(options), { holds: true });
}

async function store(fields) {
  const { id, stamp } = shown;
  const answer = await ask("change", { id, stamp, ...listed(), ...fields });
  if (!answer.problem) noteStored(id, fields, answer.undo);
  if (answer.has_moved_on) {
    Object.assign(byId("last"), { innerHTML: answer.last, hidden: false });
    await show(answer);
    return false;
  }
  if (answer.form) {
    shown.stamp = answer.stamp;
    say("notice", "");
    quietly(() => replaceForm(id, answer.form));
  }
  say("problem", answer.problem);
  if (!answer.problem) return true;
  refuse(answer.problem);
  quietly(() => focusOn(cellAt(fields.address) ?? byId("answer").querySelector("[data-waiting]")));
  return false;
}

function noteStored(id, { action, address, text }, version) {
  for (const typed of typedIn(id)) {
    const isReplaced = typed.address === address && (action !== "type" || typed.text === text);
    if (isReplaced || action === "clear") noteTyped(id, typed.address, undefined);
  }
  if (version) tab.done.push({ id, version });
  remember();
}

function answerCell(cell, fields, { movesOn = true } = {}) {
  const address = addressOf(cell);
  const isWhole = cell.classList.contains("whole");
  delete cell.dataset.waiting;
  cell.classList.remove("unsent", "editing");
  const step = async () => (await store({ address, ...fields })) && isWhole && focusWithin(address);
  inTurn(step, { holds: isWhole || isOneCell() });
  if (movesOn && !isWhole && !isOneCell()) focusAfter(cell);
}

export function pick(offer) {
  const cell = offer.closest(".cell");
  focusOn(cell);
  answerCell(cell, offer.dataset.action ? { action: offer.dataset.action } : { action: "pick", number: Number(offer.dataset.number) });
}

export function submit(cell, options) {
  const entry = cell.querySelector("textarea");
  if (isUnsent(cell)) answerCell(cell, { action: "type", text: entry.value }, options);
  else if (entry && !cell.classList.contains("checked")) answerCell(cell, { action: "confirm" }, options);
  else if (isOneCell()) next();
  else if (!("waiting" in cell.dataset)) focusAfter(cell);
}

export function act(control) {
  const { action } = control.dataset;
  const address = control.dataset.address === undefined ? undefined : addressOf(control);
  const step = async () => {
    if (!(await store({ action, address, text: control.value }))) return;
    if (address === undefined) focusOnFirst();
    else focusWithin(address);
  };
  if (action === "confirm all") finish({ confirms: control.dataset.place !== "primary" });
  else inTurn(step, { holds: true });
}

// The answers before it may still be on their way, so only they can tell whether the record is finished.
export function finish({ confirms }) {
  const step = () => {
    const unsent = byId("answer").querySelector(".unsent");
    if (unsent) {
      focusOn(unsent);
      return refuse("This cell is not yet stored. Press Enter to store it, or Escape to drop it.");
    }
    return confirms || !byId("answer").querySelector("[data-command=next]") ? store({ action: "confirm all" }) : goOn();
  };
  inTurn(step, { holds: true });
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
  inTurn(step, { holds: true });
}
