const query = new URLSearchParams(location.search);
const message = document.getElementById("message");
const LOST = "The server does not answer. This is the last that it said.";
let version = "";

function say(text) {
  message.textContent = text;
  message.hidden = !text;
}

const kindOf = (node) => `${node.nodeName} ${node.id} ${node.dataset?.key}`;

// Nodes are kept where they can be, so that the focus, a note being typed and what is open stay.
function patch(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    if (name === "open") continue;
    if (next.hasAttribute(name)) old.setAttribute(name, next.getAttribute(name));
    else old.removeAttribute(name);
  }
  const spare = Map.groupBy(old.childNodes, kindOf);
  const wanted = [...next.childNodes].map((child) => {
    const kept = spare.get(kindOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  // Moving an element would take its focus, so the text between elements is what moves.
  const elements = wanted.filter((child) => child.nodeType === Node.ELEMENT_NODE);
  elements.forEach((child, n) => old.children[n] === child || old.insertBefore(child, old.children[n] ?? null));
  wanted.reduceRight((after, child) => {
    const inPlace = child.parentNode === old && child.nextSibling === after;
    if (!inPlace && child.nodeType !== Node.ELEMENT_NODE) old.insertBefore(child, after);
    return child;
  }, null);
}

async function refresh() {
  try {
    const reply = await fetch(location.href, { headers: { "If-None-Match": version } });
    if (reply.status !== 304) {
      if (!reply.headers.has("ETag")) return say((await reply.json()).error);
      version = reply.headers.get("ETag");
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      document.title = page.title;
      patch(document.querySelector("main"), page.querySelector("main"));
    }
    if (message.textContent === LOST) say("");
  } catch {
    say(LOST);
  }
}

async function post(url, body) {
  const headers = { Authorization: `Bearer ${query.get("token")}`, "Content-Type": "application/json" };
  try {
    const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
    say(reply.ok ? "" : (await reply.json()).error);
  } catch {
    say(LOST);
  }
}

document.addEventListener("submit", (event) => {
  const { node, run, page } = event.target.dataset;
  if (node) {
    const { note, steps } = event.target.elements;
    const resume = event.submitter?.name === "resume";
    post(`/nodes/${encodeURIComponent(node)}/retry?run=${run}`, { note: note.value, steps: Number(steps.value), resume });
  } else if (page) {
    post(`/open?${query}&page=${encodeURIComponent(page)}`, {});
  }
  if (node || page) event.preventDefault();
});

// A page that is slow to make is asked for less often, which leaves the run its processor.
(async function poll() {
  const began = performance.now();
  if (!document.hidden) await refresh();
  setTimeout(poll, Math.max(700, 3 * (performance.now() - began)));
})();
