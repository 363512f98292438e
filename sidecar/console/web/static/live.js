// Keeps the page current by asking for it again. The next question waits for the last answer, so a slow
// browser asks less often and nothing queues for it. Only the parts marked `data-live` are changed.
"use strict";

const PAUSE_MS = 2000;
const PATIENCE_MS = 15000;
const drawn = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));
const address = document.querySelector("[data-address]")?.dataset.address ?? location.href;
let version = null;

function liveParts(page) {
  return [...page.querySelectorAll("[data-live]")];
}

function holdsSelection(part) {
  const selection = getSelection();
  return !selection.isCollapsed && part.contains(selection.anchorNode);
}

function isInUse(part) {
  const edited = [...part.querySelectorAll("textarea, input:is([type=text], [type=search])")].some(
    (field) => field.value !== field.defaultValue,
  );
  return edited || holdsSelection(part);
}

function controls(part) {
  return [...part.querySelectorAll("a[href], button, input, select, textarea, summary, [tabindex]")];
}

function likeness(control) {
  return [control.tagName, control.id, control.getAttribute("href"), control.name, control.value].join();
}

// A link or a form is never turned into another under the reader's finger: it is the same, or it is new.
function canBecome(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return false;
  if (!(old instanceof Element)) return true;
  if (old.matches("form, button, input, select, textarea")) return old.isEqualNode(fresh);
  return old.id === fresh.id && old.getAttribute("href") === fresh.getAttribute("href");
}

// Changes only what differs, so that a click, a scroll or a screen reader's place survives.
function patch(parent, freshParent) {
  const [olds, freshes] = [[...parent.childNodes], [...freshParent.childNodes]];
  olds.slice(freshes.length).forEach((old) => old.remove());
  freshes.forEach((fresh, at) => {
    const old = olds[at];
    if (!old) parent.append(fresh);
    else if (!canBecome(old, fresh)) old.replaceWith(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element) {
      for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, fresh);
    } else old.nodeValue = fresh.nodeValue;
  });
}

function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? likeness(document.activeElement) : null;
  const alike = () => controls(part).filter((control) => likeness(control) === focused);
  const place = alike().indexOf(document.activeElement);
  const scrolled = [...part.querySelectorAll(".scrolls")].map((box) => box.scrollLeft);
  const opened = [...part.querySelectorAll("details")].map((details) => details.open);
  drawn.set(part.id, fresh.innerHTML);
  patch(part, fresh);
  part.querySelectorAll(".scrolls").forEach((box, at) => {
    if (box.scrollLeft !== scrolled[at]) box.scrollLeft = scrolled[at] ?? 0;
  });
  part.querySelectorAll("details").forEach((details, at) => (details.open = opened[at] ?? details.open));
  if (focused) (alike()[place] ?? alike()[0])?.focus({ preventScroll: true });
}

// Returns whether the page now says all that the fresh one does.
function show(fresh) {
  const names = (page) => liveParts(page).map((part) => part.id).join();
  if (names(fresh) !== names(document)) {
    if (isInUse(document.body)) return showParts(fresh) && false;
    location.replace(address.split("#")[0]);
    return true;
  }
  document.title = fresh.title;
  return showParts(fresh);
}

function showParts(fresh) {
  let whole = true;
  for (const part of liveParts(document)) {
    const other = fresh.getElementById(part.id);
    if (!other || other.innerHTML === drawn.get(part.id)) continue;
    if (isInUse(part)) whole = false;
    else replace(part, other);
  }
  return whole;
}

// What is marked `data-unless-lost` was true only while the console answered.
function doubt() {
  for (const claim of document.querySelectorAll("[data-unless-lost]")) {
    claim.textContent = claim.dataset.unlessLost;
    claim.classList.remove("good");
    drawn.delete(claim.closest("[data-live]")?.id);
  }
  version = null;
}

// A `still` page keeps only its banners current.
async function refresh(still = false) {
  let [lost, whole] = [false, true];
  try {
    const answer = await fetch(still ? "/connection" : address, {
      cache: "no-store",
      headers: version ? { "If-None-Match": version } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (answer.status !== 304) {
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      lost = !fresh.getElementById("page"); // a proxy's own error page
      whole = lost || (still ? showParts(fresh) : show(fresh));
      version = whole ? answer.headers.get("ETag") : null;
    }
  } catch {
    lost = true;
  }
  if (lost) doubt();
  document.getElementById("lost").hidden = !lost;
  document.getElementById("paused").hidden = whole || !holdsSelection(document.body);
}

async function keepCurrent(still) {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    if (!document.hidden) await refresh(still);
  }
}

// A form marked `data-instant` is a filter: choosing in it is enough. A key that steps through a closed list
// chooses nothing yet, so that list waits for Enter, or for the keyboard to move on.
let stepping = false;
let stepped = null;

function filter(form, focused) {
  stepped = null;
  if (focused?.id) form.action = `#${focused.id}`; // so that the keyboard keeps its place
  form.requestSubmit();
}

for (const type of ["keydown", "keypress"]) {
  document.addEventListener(type, (event) => {
    if (event.key === "Enter" && event.target === stepped) {
      event.preventDefault();
      filter(stepped.form, stepped);
    }
    stepping = event.target.matches("select") && event.key !== "Enter";
    setTimeout(() => (stepping = false));
  });
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("form[data-instant] :is(select, [type=checkbox])")) return;
  if (stepping && target.matches("select")) stepped = target;
  else filter(target.form, target);
});

document.addEventListener("focusout", ({ target, relatedTarget }) => {
  if (target === stepped) filter(target.form, relatedTarget);
});

document.addEventListener("submit", ({ target, submitter }) => {
  if (target.method === "post") submitter?.setAttribute("aria-busy", "true");
});

// The back button brings a page back as it was left.
addEventListener("pageshow", () => {
  document.querySelectorAll("[aria-busy]").forEach((button) => button.removeAttribute("aria-busy"));
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const plain = !event.ctrlKey && !event.metaKey;
  if (event.key === "/" && plain && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

keepCurrent(Boolean(document.querySelector("[data-still]")));
