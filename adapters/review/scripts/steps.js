// What the person asks for is done one step at a time, since each change needs the version that the last one made.
import { byId, say } from "server";
import { tab } from "tab";

export const shown = {
  id: "",
  stamp: "",
  isBusy: false, // Keys are dropped meanwhile, since they cannot be meant for what is about to be shown.
  isRedrawing: false, // Focus that is lost meanwhile was not moved by the person.
  stepsLeft: 0,
};
let lastStep = Promise.resolve();
let view = 0; // It counts what has been shown. A step that was asked for under an earlier one is not taken.

export function inTurn(step, { dropsKeys = false } = {}) {
  const meantFor = view;
  shown.isBusy ||= dropsKeys;
  shown.stepsLeft++;
  lastStep = lastStep
    .then(() => meantFor === view && step())
    .catch((error) => refuse(error.message))
    .finally(() => {
      if (dropsKeys) shown.isBusy = false;
      shown.stepsLeft--;
      byId("undo").disabled = !tab.done.length;
    });
}

export function dropWaitingSteps() {
  view++;
}

export function refuse(problem) {
  dropWaitingSteps();
  say("problem", problem);
}

export function redraw(change) {
  shown.isRedrawing = true;
  change();
  shown.isRedrawing = false;
}
