// Connects the page's parts. They hold no rule of their own: the server checks every change, and escapes every text.
import { addressOf, isOneCell } from "cells";
import "keys";
import { next, skip, toList, toPlace } from "places";
import { act, finish, pick, submit, undo } from "record";
import { ask, byId, say } from "server";
import { light, toggleText, zoomBy } from "source";
import { shown } from "steps";
import { noteTyped, remember, tab } from "tab";

const WATCH_MS = 3000;
const READING_MS = 10;
const record = byId("record");

record.addEventListener("input", ({ target }) => {
  const cell = target.closest(".cell");
  if (!cell) return;
  cell.classList.add("unsent", "just-typed");
  noteTyped(shown.id, addressOf(cell), target.value);
});
record.addEventListener("focusin", ({ target }) => {
  const cell = target.closest(".cell");
  if (cell) light(cell);
});
record.addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab" && target.matches(".cell:not(.unsent, .editing) textarea")) target.select();
});
record.addEventListener("focusout", ({ target, relatedTarget }) => {
  const cell = target.closest(".cell");
  // To look at another window, or at the source, is not to have finished typing.
  if (!cell || shown.isRedrawing || !byId("answer").contains(relatedTarget) || cell.contains(relatedTarget)) return;
  cell.classList.remove("editing");
  if (cell.classList.contains("just-typed") && !isOneCell()) submit(cell, { movesOn: false });
});
record.addEventListener("pointerdown", ({ target }) => {
  if (target.matches("textarea")) target.closest(".cell").classList.add("editing");
});
record.addEventListener("mousedown", (event) => {
  // Leaving a cell redraws the form, and the button would be gone before the click. So the click itself leaves it.
  if (event.target.closest("button")) event.preventDefault();
});
record.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  const isSecondOfTwo = detail > 1 && !button?.dataset.zoom; // It would land on the next record.
  if (!button || shown.isBusy || isSecondOfTwo) return;
  if (button.dataset.zoom) return zoomBy(Number(button.dataset.zoom));
  if ("asText" in button.dataset) return toggleText(button);
  if (button.matches(".offer")) return pick(button);
  button.focus();
  const { action, command } = button.dataset;
  if (command === "skip") skip();
  // Enter may reach the button before the last answer has renamed it. A click is on what it says.
  else if (command === "next" || action === "confirm all")
    finish({ confirms: !command && (detail > 0 || !button.matches(".primary")) });
  else act(button);
});

byId("by").value = tab.by;
byId("by").oninput = ({ target }) => {
  tab.by = target.value;
  remember();
};
byId("undo").onclick = undo;
byId("start").onclick = next;
byId("to-list").onclick = (event) => {
  event.preventDefault();
  toList();
};
addEventListener("popstate", toPlace);
addEventListener("pagehide", () => ask("leave", {}, { keepalive: true }));

async function watch() {
  const { id, stamp } = shown;
  const answer = await ask("watch", { id, stamp }).catch((error) => ({ notice: error.message }));
  const isOfWhatIsShown = id === shown.id && stamp === shown.stamp && !shown.stepsLeft;
  if (answer.notice && isOfWhatIsShown) say("notice", answer.notice);
  setTimeout(watch, answer.is_reading ? READING_MS : WATCH_MS);
}

toPlace();
setTimeout(watch, READING_MS);
