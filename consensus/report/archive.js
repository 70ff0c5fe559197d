// Searches the page's gzipped transcripts, newest first. It writes only text, never markup.
const PAGE = 25;
for (const archive of document.querySelectorAll(".archive")) {
  const [form, status, found, more] = archive.querySelectorAll("form, output, .found, .more");
  const chunks = [...archive.querySelectorAll("template")].reverse();
  let matches;

  async function* search(words) {
    for (const chunk of chunks) {
      const bytes = Uint8Array.from(atob(chunk.content.textContent), (char) => char.charCodeAt(0));
      const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
      for (const [title, text] of (await new Response(stream).json()).reverse()) {
        const all = `${title}\n${text}`.toLowerCase();
        const has = (word) => all.includes(word) || (word.startsWith("id:") && all.startsWith(`${word.slice(3)} `));
        if (words.every(has)) yield [title, text];
      }
    }
  }

  async function show() {
    const mine = matches;
    more.hidden = true;
    status.textContent = "Searching…";
    let next;
    for (let shown = 0; shown < PAGE && !(next = await mine.next()).done && mine === matches; shown++) {
      const entry = found.appendChild(document.createElement("details"));
      entry.appendChild(document.createElement("summary")).textContent = next.value[0];
      entry.appendChild(document.createElement("pre")).textContent = next.value[1];
    }
    if (mine !== matches) return; // A newer search has begun.
    status.textContent = `${found.children.length} ${next.done ? "found" : "shown"}.`;
    more.hidden = next.done;
  }

  function start() {
    matches = search(form.elements.words.value.toLowerCase().split(/\s+/));
    found.replaceChildren();
    show();
  }

  function clear() {
    matches = undefined;
    found.replaceChildren();
    status.textContent = "";
    more.hidden = true;
  }

  form.onsubmit = (event) => (event.preventDefault(), start());
  form.oninput = () => form.elements.words.value || clear();
  more.onclick = show;
}
