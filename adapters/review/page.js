// The server holds all state, and this shows it. It writes only text, never markup.
const DIGITS = "1234567890";
const LETTERS = "abcdefghij";
const token = encodeURIComponent(new URLSearchParams(location.search).get("token"));
const at = (id) => document.getElementById(id);
let state = null;
let keys = DIGITS;
let shownId;
let isActing = false;
let latest = 0; // The number of the newest request. An older one's reply is out of date.
let timer;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function complain(text) {
  Object.assign(at("problem"), { textContent: text || "", hidden: !text });
}

// A key that is pressed before the next question shows cannot be meant for it, so it is dropped.
async function send(path, body) {
  if (isActing) return;
  isActing = body !== undefined;
  clearTimeout(timer);
  const number = ++latest;
  try {
    const response = await fetch(`${path}?token=${token}`, body && { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    const next = await response.json();
    if (number === latest) show(next, body !== undefined);
  } catch (error) {
    complain(error instanceof TypeError ? "The server is gone. Your answers so far are in the journal." : error.message);
  }
  if (number !== latest) return;
  isActing = false;
  timer = setTimeout(() => send("/state"), state?.is_reading ? 30 : 3000);
}

const answer = (given) => state?.card && send("/answer", { step: state.card.step, answer: given });
const skip = () => state?.card && send("/skip", { step: state.card.step });
const undo = () => send("/undo", {});

function show(next, didAct) {
  const isNew = !state || state.card?.step !== next.card?.step;
  state = next;
  if (didAct) complain(state.problem);
  const number = (count) => count.toLocaleString("en");
  at("title").textContent = `${state.is_sample ? "A random sample of" : "Review of"} ${state.journal}`;
  Object.assign(at("bar"), { max: state.total || 1, value: state.done });
  at("progress").textContent = [
    `${number(state.done)} of ${number(state.total)}${state.is_reading ? " or more" : ""} labelled`,
    ...(state.is_sample ? [] : [`${number(state.undecided)} undecided left`]),
    ...(state.skipped ? [`${number(state.skipped)} skipped`] : []),
  ].join(" · ");
  at("undo").disabled = !state.can_undo;
  at("skip").hidden = state.is_sample;
  at("card").hidden = !state.card;
  at("end").hidden = Boolean(state.card);
  at("end").textContent = state.is_reading
    ? "Reading the journal…"
    : "Nothing is left to review. Press Ctrl-C in the terminal to stop. Skipped questions come back in the next run.";
  if (isNew && state.card) showCard(state.card);
  if (isNew || didAct) showLast(state.last);
}

function showCard(card) {
  const [id] = JSON.parse(card.step);
  if (shownId !== id) {
    shownId = id;
    scrollTo(0, 0);
    at("id").textContent = card.id;
    for (const shown of at("question").querySelectorAll("[src]")) URL.revokeObjectURL(shown.src.split("#")[0]);
    at("question").replaceChildren();
    at("question").scrollTop = 0;
    for (const part of card.question) showPart(add(at("question"), "div"), part);
  }
  const { field } = card;
  at("asked").textContent = field ? `${field.path} (field ${field.number} of ${field.of})` : "What is the right answer?";
  at("outcome").textContent = card.outcome || "";
  at("around").textContent = field?.around ? `Beside it: ${field.around}` : "";
  // The key 2 must not pick the answer 3.
  keys = card.offers.some(({ text }, place) => /^\d$/.test(text) && text !== DIGITS[place]) ? LETTERS : DIGITS;
  showOffers(at("offers"), card.offers, true);
  at("wanted").textContent = card.wanted && `It must be ${card.wanted}.`;
  at("typed").value = card.draft;
  if (card.offers.length) document.activeElement.blur();
  else at("typed").focus();
}

async function showPart(box, part) {
  if (part.role) add(box, "small", part.role);
  if (part.text !== undefined) return add(box, "pre", part.text);
  const note = add(box, "p", "Looking for the file…");
  const response = await fetch(`/original?token=${token}&sha256=${encodeURIComponent(part.sha256)}`);
  if (response.ok) {
    const src = URL.createObjectURL(await response.blob()) + (part.is_image ? "" : "#navpanes=0&view=FitH");
    note.replaceWith(Object.assign(document.createElement(part.is_image ? "img" : "iframe"), { src, title: "The document" }));
  } else {
    note.textContent = "The journal holds only this file's hash. To see it, run the review with --documents FOLDER.";
  }
}

function showOffers(box, offers, canPick) {
  box.replaceChildren();
  offers.forEach((offer, place) => {
    const entry = add(box, "div", "", "offer");
    const head = add(entry, canPick ? "button" : "div");
    if (canPick) {
      add(head, "kbd", keys[place].toUpperCase());
      head.onclick = () => answer(place);
    }
    add(head, "span", offer.text, "value");
    if (offer.ballots) add(head, "small", offer.ballots === 1 ? "1 seat" : `${offer.ballots} seats`);
    for (const { seat, reason } of offer.backers) {
      const row = add(entry, "div", "", "backer");
      add(row, "small", seat).style.whiteSpace = "normal";
      add(row, "span", reason);
    }
  });
}

function showLast(last) {
  at("last").hidden = !last;
  if (!last) return;
  at("stored").textContent = `Stored for ${last.id}: ${last.label.slice(0, 200)}`;
  at("last-outcome").textContent = last.outcome ? `The council: ${last.outcome}` : "";
  showOffers(at("last-offers"), last.offers || [], false);
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  const place = keys.indexOf(key);
  let action;
  if (event.target !== at("typed")) {
    action = { u: undo, s: skip, t: () => at("typed").focus() }[key];
    if (place >= 0 && place < state?.card?.offers.length) action = () => answer(place);
  } else if (!event.shiftKey) {
    action = { enter: () => answer(at("typed").value), escape: () => at("typed").blur() }[key];
  }
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
};
at("skip").onclick = skip;
at("undo").onclick = undo;
send("/state");
