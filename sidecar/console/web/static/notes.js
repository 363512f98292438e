// Keeps a note from being lost on its way: it is not sent while it is too long, or while nothing answers.
"use strict";

const note = document.getElementById("note");
const hint = document.getElementById("note-hint");

function say(text) {
  hint.textContent = text;
  hint.hidden = !text;
}

function checkLength() {
  const [length, most] = [[...note.value.trim()].length, Number(note.dataset.most)];
  const [has, fit] = [length, most].map((number) => number.toLocaleString("en"));
  note.setCustomValidity(length > most ? `The note has ${has} characters, and ${fit} will fit.` : "");
  say(note.validationMessage);
}

async function consoleAnswers() {
  try {
    return (await fetch("/static/icon.svg", { cache: "no-store", signal: AbortSignal.timeout(5000) })).ok;
  } catch {
    return false;
  }
}

function post(form, fields) {
  const copy = Object.assign(document.createElement("form"), { method: "post", hidden: true });
  copy.setAttribute("action", form.getAttribute("action"));
  for (const [name, value] of fields) {
    copy.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  document.body.appendChild(copy).submit();
}

// A form that is posted to a console that is down ends on the browser's error page, without its text.
async function sendIfAnswered(event) {
  if (!note.value.trim()) return;
  event.preventDefault();
  const fields = new FormData(note.form, event.submitter); // as they were read, whatever a refresh does now
  if (await consoleAnswers()) return post(note.form, fields);
  event.submitter?.removeAttribute("aria-busy");
  say("The console does not answer, so nothing was sent. Your note is still here: try again when it is back.");
}

note?.addEventListener("input", checkLength);
note?.form.addEventListener("submit", sendIfAnswered);
