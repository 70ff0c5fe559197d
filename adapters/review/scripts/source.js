// The source: its pictures, its zoom, and the evidence that lights up in it.
import { ask, byId } from "server";

const ZOOMS = [0.75, 1, 1.5, 2, 3, 4];
let zoom = ZOOMS.indexOf(1);
let recordId;
let lit; // The places that are lit, as text.
let followsEvidence; // Until the person scrolls the source.
let watcher;
const drawings = new WeakMap();

export function showSource(id) {
  recordId = id;
  lit = undefined;
  watcher?.disconnect();
  watcher = new IntersectionObserver(
    (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
    { root: byId("source"), rootMargin: "400px" },
  );
  for (const page of byId("source").querySelectorAll(".drawn")) watcher.observe(page);
  for (const event of ["wheel", "pointerdown", "keydown"])
    byId("source").addEventListener(event, () => (followsEvidence = false));
  zoomBy(0);
}

function whereIs(page) {
  return { id: recordId, number: Number(page.parentElement.dataset.document), page: Number(page.dataset.page) };
}

function draw(page) {
  if (!drawings.has(page)) drawings.set(page, fetchPicture(page));
  return drawings.get(page);
}

async function fetchPicture(page) {
  try {
    const { picture, pages } = await ask("picture", whereIs(page));
    if ("more" in page.dataset && page.isConnected) addPages(page, pages);
    const image = page.querySelector("img");
    image.src = picture;
    await image.decode();
    if (followsEvidence) bringIntoView(); // The page's true height may have pushed it away.
  } catch (error) {
    page.classList.remove("drawn");
    page.prepend(Object.assign(document.createElement("p"), { className: "aside", textContent: error.message }));
  }
}

function addPages(first, count) {
  delete first.dataset.more;
  for (let number = 1; number < count; number++) {
    const page = first.parentElement.appendChild(first.cloneNode(true));
    page.dataset.page = number;
    watcher.observe(page);
  }
}

export function zoomBy(steps) {
  zoom = Math.max(0, Math.min(ZOOMS.length - 1, zoom + steps));
  byId("source").style.setProperty("--zoom", ZOOMS[zoom]);
  bringIntoView();
}

export function toggleText(button) {
  button.ariaPressed = byId("source").classList.toggle("as-text");
  bringIntoView();
}

export function scrollSource(direction) {
  followsEvidence = false;
  byId("source").scrollBy(0, direction * byId("source").clientHeight * 0.6);
}

function bringIntoView() {
  const shown = [...byId("source").querySelectorAll(".first")].find((one) => one.checkVisibility());
  shown?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// A cell that waits lights up each of its choices, with its key. Any other lights up its value.
export function light(cell) {
  const choices = "waiting" in cell.dataset ? [...cell.querySelectorAll(".offer[data-span]")] : [];
  const places = (choices.length ? choices : [cell]).filter((one) => one.dataset.span).map(placeOf);
  const source = byId("source");
  if (JSON.stringify(places) === lit) return;
  lit = JSON.stringify(places);
  followsEvidence = true;
  for (const box of source.querySelectorAll(".box")) box.remove();
  for (const mark of source.querySelectorAll("mark")) mark.replaceWith(mark.textContent);
  const texts = [...source.querySelectorAll("[data-start]")];
  const byText = Map.groupBy(places, ({ start }) => texts.findLast((text) => Number(text.dataset.start) <= start));
  for (const [text, own] of byText) markText(text, own);
  bringIntoView();
  for (const [text, own] of byText) own.forEach((place) => markPicture(text.closest(".drawn"), place));
}

function placeOf({ dataset }, rank) {
  const [start, end] = dataset.span.split(",").map(Number);
  return { start, end, key: dataset.key, isFirst: rank === 0 };
}

function marked(tag, { key, isFirst }, className = "") {
  const element = Object.assign(document.createElement(tag), { className });
  if (key) element.dataset.key = key;
  element.classList.toggle("first", isFirst);
  return element;
}

// The server counts characters, and a string here counts an emoji as two.
function markText(element, places) {
  const characters = [...element.textContent];
  const offset = Number(element.dataset.start);
  const pieces = [];
  let done = 0;
  for (const place of places.toSorted((one, other) => one.start - other.start)) {
    const [start, end] = [Math.max(done, place.start - offset), Math.max(done, place.end - offset)];
    const mark = Object.assign(marked("mark", place), { textContent: characters.slice(start, end).join("") });
    pieces.push(characters.slice(done, start).join(""), mark);
    done = end;
  }
  element.replaceChildren(...pieces, characters.slice(done).join(""));
}

async function markPicture(page, place) {
  if (!page) return;
  const wasLit = lit;
  await draw(page);
  if (!page.isConnected) return; // The person has gone on to another record.
  const { boxes } = await ask("boxes", { ...whereIs(page), span: [place.start, place.end] }).catch(() => ({
    boxes: [],
  }));
  if (wasLit !== lit || !page.isConnected) return;
  page.querySelector(".picture").append(...boxes.map((box) => boxAt(box, place)));
  if (place.isFirst && !boxes.length) page.scrollIntoView({ block: "nearest" });
  else if (place.isFirst) bringIntoView();
}

function boxAt([left, top, right, bottom], place) {
  const box = marked("div", place, "box");
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return box;
}
