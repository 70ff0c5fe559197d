// Going to a record, or to the list.
import { focusOn, focusOnFirst, restoreTyped } from "cells";
import { showList } from "list";
import { ask, byId, say } from "server";
import { showSource } from "source";
import { dropWaitingSteps, inTurn, redraw, refuse, shown } from "steps";
import { movePlace, place, remember, tab } from "tab";

export function listed() {
  const { view, search } = place();
  return { view, search, passed: tab.passed };
}

export function show(answer) {
  dropWaitingSteps();
  say("problem", answer.problem);
  say("notice", answer.notice);
  if (answer.is_at_the_end) return toTheEnd();
  Object.assign(shown, { id: answer.id, stamp: answer.stamp });
  movePlace({ record: answer.id });
  byId("listing").hidden = true;
  redraw(() => Object.assign(byId("record"), { innerHTML: answer.record, hidden: false }));
  showSource(answer.id);
  restoreTyped(answer.id);
  focusOnFirst();
}

async function toTheEnd() {
  tab.passed = [];
  remember();
  await closeRecord();
  say("notice", "You have reached the end.");
}

async function closeRecord() {
  dropWaitingSteps();
  shown.id = "";
  movePlace({ record: "" });
  redraw(() => Object.assign(byId("record"), { innerHTML: "", hidden: true }));
  await showList({ takesFocus: true });
}

export function toList() {
  inTurn(closeRecord, { dropsKeys: true });
}

export function toPlace() {
  const { record } = place();
  const open = async () => {
    try {
      show(await ask("open", { id: record }));
    } catch (error) {
      await closeRecord();
      throw error;
    }
  };
  inTurn(record ? open : closeRecord, { dropsKeys: true });
}

// Says whether it has kept the person here.
export function stopAtUnsentText() {
  const unsent = document.querySelector(".unsent");
  if (!unsent) return false;
  focusOn(unsent);
  refuse("This cell is not yet stored. Press Enter to store it, or Escape to drop it.");
  return true;
}

export async function goOn({ canBeUndone = false } = {}) {
  if (stopAtUnsentText()) return;
  const { id } = shown;
  const answer = await ask("next", { id, ...listed() });
  if (id) tab.passed.push(id);
  if (canBeUndone) tab.done.push({ id });
  remember();
  await show(answer);
}

export function next() {
  inTurn(goOn, { dropsKeys: true });
}

export function skip() {
  inTurn(() => goOn({ canBeUndone: true }), { dropsKeys: true });
}
