// The list of records, with its filters and downloads.
import { ask, byId, request, say } from "server";
import { movePlace, place } from "tab";

const TYPING_MS = 200;
const GROWING_MS = 500;
let latest = 0; // The number of the newest request. An older one's reply is out of date.
let timer;

export async function showList({ takesFocus = false } = {}) {
  const { view, search, page } = place();
  const number = ++latest;
  byId("filters").elements.view.value = view;
  if (document.activeElement !== byId("search")) byId("search").value = search;
  byId("listing").hidden = false;
  if (takesFocus) byId("start").focus();
  const answer = await ask("list", { view, search, page });
  if (number !== latest) return;
  byId("list").innerHTML = answer.list;
  if (answer.is_reading) setTimeout(goOnReading, GROWING_MS, number);
}

// It grows while a large journal is read, but not under the hand of somebody who is choosing from it.
function goOnReading(number) {
  if (number !== latest || byId("listing").hidden) return;
  if (byId("list").matches(":focus-within, :hover")) setTimeout(goOnReading, GROWING_MS, number);
  else showList().catch(complain);
}

function complain(error) {
  say("problem", error.message);
}

function relist(changes, options) {
  movePlace({ page: 0, ...changes }, options);
  say("problem", "");
  say("notice", "");
  return showList().catch(complain);
}

export function moveInList(direction) {
  const links = [...byId("list").querySelectorAll("a")];
  (links[links.indexOf(document.activeElement) + direction] ?? (direction < 0 ? byId("start") : undefined))?.focus();
}

async function download(suffix) {
  say("notice", "Preparing the results…");
  const file = await (await request(`results.${suffix}`)).blob();
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(file),
    download: `results.${suffix}`,
  });
  link.click();
  URL.revokeObjectURL(link.href);
  say("notice", "If you edit that file, `consensus label` stores your changes.");
}

byId("filters").onchange = ({ target }) => target.name === "view" && relist({ view: target.value });
byId("filters").onsubmit = async (event) => {
  event.preventDefault();
  clearTimeout(timer);
  await relist({ search: byId("search").value }, { replace: true });
  moveInList(1);
};
byId("search").oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(() => relist({ search: byId("search").value }, { replace: true }), TYPING_MS);
};
byId("listing").onclick = ({ target }) => {
  if (target.dataset.download) download(target.dataset.download).catch(complain);
  if (target.dataset.page) relist({ page: Number(target.dataset.page) }).then(() => moveInList(1));
};
