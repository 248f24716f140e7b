const token = new URLSearchParams(location.search).get("token");
const message = document.getElementById("message");
const shown = new Map();
const LOST = "The server does not answer. This is the last that it said.";
let version = "";

function say(text) {
  message.textContent = text;
  message.hidden = !text;
}

// Only parts that changed are replaced, so that a note being typed stays.
function update(page) {
  document.title = page.title;
  for (const part of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (shown.get(part.id) === part.innerHTML) continue;
    shown.set(part.id, part.innerHTML);
    const open = [...old.querySelectorAll("details[open]")].map((each) => each.id);
    const typed = new Map([...old.querySelectorAll("form")].map((f) => [f.dataset.node, f.elements.note.value]));
    old.replaceChildren(...part.childNodes);
    for (const form of old.querySelectorAll("form")) form.elements.note.value = typed.get(form.dataset.node) ?? "";
    for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  }
}

async function refresh() {
  try {
    const reply = await fetch(location.href, { headers: { "If-None-Match": version } });
    if (reply.status !== 304) {
      if (!reply.ok) throw new Error();
      version = reply.headers.get("ETag");
      update(new DOMParser().parseFromString(await reply.text(), "text/html"));
    }
    if (message.textContent === LOST) say("");
  } catch {
    say(LOST);
  }
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { node, run } = event.target.dataset;
  const { note, steps } = event.target.elements;
  const resume = event.submitter?.name === "resume";
  const reply = await fetch(`/nodes/${encodeURIComponent(node)}/retry?run=${run}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify({ note: note.value, steps: Number(steps.value), resume }),
  });
  say(reply.ok ? "" : (await reply.json()).error);
  refresh();
});

for (const part of document.querySelectorAll("[data-live]")) shown.set(part.id, part.innerHTML);
(async function poll() {
  await refresh();
  setTimeout(poll, 700);
})();
