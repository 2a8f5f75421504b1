// Lists a video's captions beside their pictures, and saves what a person types.
//
// A "film" comes from the catalog (page.js) or from an upload (uploads.js). It has `segments`, and
// can `save` a caption and `download` a file. A "draft" is text that is not saved yet, with the
// caption that it was typed over. If that caption has changed since, someone else has saved one.
import { $, button, element, flag, notify, thumbnail, times } from "./parts.js";
import { closePlayer, openPlayer, showShot, showSubtitles } from "./player.js";
import { tabStorage } from "./server.js";

const KINDS = { blank: "No picture", text: "Text on screen" };
const drafts = JSON.parse(tabStorage.drafts ?? "{}");
for (const draft of Object.values(drafts)) draft.failure = "This was typed before the page was reloaded.";
let film;
let rows = [];
let current;
let language = tabStorage.language;
let saving = Promise.resolve(); // saves go one after another, and a download waits for them

export function openReview(opened, shot) {
  film = opened;
  if (!film.languages.includes(language)) language = film.languages[0];
  for (const segment of film.related ?? []) offerElsewhere(film, segment);
  $("name").textContent = $("name").title = film.name;
  $("damage").textContent = film.error ? `Part of this video has no captions: ${film.error}.` : "";
  for (const link of $("downloads").children) link.hidden = film.segments[0].start === null && link.value !== "csv";
  $("languages").replaceChildren(
    ...film.languages.map((code) => element("button", { value: code, lang: code, onclick: () => setLanguage(code) }, nameOf(code))),
  );
  rows = film.segments.map(makeRow);
  $("captions").replaceChildren(...rows.map(({ item }) => item));
  $("review").hidden = false;
  $("captions").scrollTop = 0;
  current = undefined;
  openPlayer(film, markCurrent);
  setLanguage(language);
  const number = film.segments.findIndex(({ id }) => id === shot);
  if (number < 0) rows[0].item.ariaCurrent = true;
  else showShot(number, true);
}

export function closeReview() {
  if (document.activeElement.matches("textarea")) document.activeElement.blur(); // which saves
  closePlayer();
  film = undefined;
  $("review").hidden = true;
}

// Returns the caption to show, from a segment's captions in several languages.
export const inLanguage = (captions) => captions[language] ?? captions.tr ?? Object.values(captions)[0];

function setLanguage(code) {
  tabStorage.language = language = code;
  for (const choice of $("languages").children) choice.ariaPressed = choice.value === code;
  refresh();
}

const draftKey = (of, segment, code) => `${of.key} ${segment.id} ${code}`;
const draftOf = (segment) => drafts[draftKey(film, segment, language)];
const textOf = (segment) => draftOf(segment)?.text ?? segment.captions[language];

function setDraft(key, draft) {
  if (draft) drafts[key] = draft;
  else delete drafts[key];
  tabStorage.drafts = JSON.stringify(drafts);
}

function type(segment, text, base = draftOf(segment)?.base ?? segment.captions[language]) {
  setDraft(draftKey(film, segment, language), { text, base });
  showSubtitles(film.segments.map(textOf));
}

function discard(segment) {
  setDraft(draftKey(film, segment, language));
  refresh();
}

// Saves the draft, or else `text`. Saving a caption as it is approves it.
function save(segment, text, base) {
  if (text !== undefined) type(segment, text, base);
  const asked = [film, segment, language];
  saving = saving.then(() => send(...asked)).then(() => film && refresh());
}

async function send(of, segment, code) {
  const key = draftKey(of, segment, code);
  try {
    while (drafts[key]?.base === segment.captions[code]) {
      const { text } = drafts[key];
      const { shot, isConflict, filesLeft } = await of.save(segment, code, text.trim().replace(/\s+/g, " "));
      Object.assign(segment, shot);
      if (isConflict) continue; // their change may have been in another language
      const typedSince = drafts[key] && drafts[key].text !== text;
      setDraft(key, typedSince && { text: drafts[key].text, base: segment.captions[code] });
      offerElsewhere(of, segment);
      if (filesLeft?.length) notify(`The caption is saved, but not in ${filesLeft.join(" and ")}, which someone has edited.`);
      return;
    }
    if (drafts[key]?.text.trim() === segment.captions[code]) setDraft(key); // saved, though the answer was lost
  } catch (error) {
    if (drafts[key]) setDraft(key, { ...drafts[key], failure: error.message });
    if (of !== film) notify(`A caption of ${of.name} is not saved. ${error.message} Open it again to save it.`);
  }
}

function offerElsewhere(of, { english, corrected, captions }) {
  for (const other of of.segments) {
    if (english && other.english === english) for (const code of corrected) other.suggestions[code] = captions[code];
  }
}

function makeRow(segment, number) {
  const label = `shot ${number + 1}`;
  const field = element("textarea", { rows: 3, maxLength: 1000, hidden: Boolean(segment.error), enterKeyHint: "done" });
  const [state, other] = [element("span"), element("small")];
  const note = element("div", { className: "note", role: "status" });
  const picture = element("button", { className: "thumbnail", disabled: Boolean(segment.error) }, thumbnail(segment.thumbnail));
  const approve = element("button", { className: "approve", title: "Approve this caption" }, "✓");
  const heading = element("p", {}, segment.start !== null && element("time", {}, times(segment)), state);
  const item = element("li", {}, picture, element("div", { className: "text" }, heading, field, other), approve, note);
  [field.ariaLabel, picture.ariaLabel, approve.ariaLabel] = [`Caption of ${label}`, `Play ${label}`, `Approve ${label}`];
  field.placeholder = "No subtitle";
  picture.onclick = () => showShot(number, true);
  approve.onclick = () => save(segment, field.value);
  field.onfocus = () => showShot(number, false);
  field.oninput = () => type(segment, field.value);
  field.onblur = () => {
    if (!film || !draftOf(segment)) return;
    if (field.value === segment.captions[language]) discard(segment);
    else save(segment);
  };
  field.onkeydown = (event) => {
    if (event.key === "Escape") discard(segment);
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    save(segment, segment.doubtful ? field.value : undefined);
  };
  return { item, field, state, other, note };
}

function refresh() {
  const second = film.languages.find((code) => code !== language);
  film.segments.forEach((segment, number) => {
    const { item, field, state, other, note } = rows[number];
    if (field.value !== textOf(segment)) field.value = textOf(segment);
    [field.lang, other.lang, other.textContent] = [language, second, segment.captions[second] ?? ""];
    item.classList.toggle("doubtful", segment.doubtful);
    state.replaceWith((rows[number].state = stateOf(segment)));
    const [message = "", ...choices] = noteOf(segment);
    if (note.dataset.message === message) return; // or a button would vanish in the middle of a click
    note.dataset.message = message;
    note.replaceChildren(...(message ? [element("span", {}, message), ...choices] : []));
  });
  const doubtful = film.segments.filter((segment) => segment.doubtful).length;
  $("next").textContent = doubtful ? `${doubtful} doubtful ↓` : "None doubtful";
  $("next").disabled = !doubtful;
  showSubtitles(film.segments.map(textOf));
}

function stateOf(segment) {
  if (segment.error) return flag("failed", `No caption: ${segment.error}`);
  if (draftOf(segment)) return flag("failed", "Not saved");
  if (segment.doubtful) return flag("doubtful", "Doubtful");
  if (segment.corrected.includes(language)) return flag("reviewed", "Reviewed");
  return element("small", {}, KINDS[segment.kind]);
}

// Returns what a caption's writer should know, followed by the buttons to answer with.
function noteOf(segment) {
  const [draft, saved, offer] = [draftOf(segment), segment.captions[language], segment.suggestions[language]];
  if (draft && draft.base !== saved) {
    return [
      `Someone else has saved “${saved}”`,
      button("Keep theirs", () => discard(segment)),
      button("Save mine", () => save(segment, textOf(segment), saved)),
    ];
  }
  if (draft) return draft.failure ? [draft.failure, button("Save", () => save(segment))] : [];
  if (!offer || offer === saved || segment.corrected.includes(language)) return [];
  return [`Corrected elsewhere to “${offer}”`, button("Use it", () => save(segment, offer))];
}

function markCurrent(number) {
  current = number;
  rows.forEach(({ item }, place) => (item.ariaCurrent = place === number));
  const isInUse = $("captions").matches(":hover") || document.activeElement.matches("textarea");
  if (!isInUse) rows[number].item.scrollIntoView({ block: "nearest" });
}

// Moves to the next doubtful caption, or with a `step` of -1 to the one before.
function stepToDoubtful(step) {
  const from = current ?? (step > 0 ? -1 : 0);
  const order = rows.map((_, distance) => (from + step * (distance + 1) + rows.length) % rows.length);
  const row = rows[order.find((number) => film.segments[number].doubtful)];
  row?.item.scrollIntoView({ block: "nearest" });
  row?.field.focus();
}

async function download(of, format, target) {
  try {
    await saving;
    const href = URL.createObjectURL(await (await of.download(format, target.join(","))).blob());
    element("a", { href, download: `${of.stem}.${target.join("-")}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    notify(error.message, () => download(of, format, target));
  }
}

function nameOf(code) {
  try {
    return new Intl.DisplayNames([code], { type: "language" }).of(code);
  } catch {
    return code; // a run may call its language anything
  }
}

for (const link of $("downloads").children) {
  link.onclick = () => download(film, link.value, link.value === "csv" ? film.languages : [language]);
}
$("next").onclick = () => stepToDoubtful(1);
addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!film || !event.altKey || !step) return;
  event.preventDefault();
  stepToDoubtful(step);
});
// Drafts outlast a reload, but not the tab.
addEventListener("beforeunload", (event) => film?.segments.some(draftOf) && event.preventDefault());
