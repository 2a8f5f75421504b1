// Shows what the address asks for: the archive, a search (#q=), a video (#video=) or an upload (#upload=).
import { $, count, element, flag, notify, thumbnail, times } from "./parts.js";
import { closeReview, inLanguage, openReview } from "./review.js";
import { request, requestJson } from "./server.js";
import { captionFile, forgetUpload, listUploads, openUpload } from "./uploads.js";

const PAGE_SIZE = 48;
const HITS = 24;
const scrolled = new Map();
let server; // what /v1/info says
let visits = 0; // so that a slow answer cannot replace a later view

const link = (fields) => `#${new URLSearchParams(fields)}`;
const canHelpToRetry = ({ status }) => !status || status === 408 || status >= 500;

async function connect() {
  server = await requestJson("v1/info");
  const { upload_mb: megabytes, video_seconds: seconds } = server.limits;
  const length = seconds < 120 || seconds % 60 ? count(seconds, "second") : `${seconds / 60} minutes`;
  $("limits").textContent = `Up to ${megabytes} MB and ${length}. The server keeps no copy.`;
  $("search").hidden = server.catalog === null;
  $("choose").hidden = server.model !== null && !server.languages.length;
  if ($("choose").hidden && $("search").hidden) notify("This server has no captioner. It translates text at POST /v1/translate.");
}

async function show() {
  const [visit, asked] = [++visits, Object.fromEntries(new URLSearchParams(location.hash.slice(1)))];
  closeReview();
  $("browse").hidden = true;
  $("query").value = asked.q ?? "";
  try {
    if (!server) await connect();
    if (asked.video || asked.upload) {
      const film = await (asked.video ? openVideo(Number(asked.video)) : openUpload(asked.upload));
      if (visit === visits) openReview(film, Number(asked.shot));
      return;
    }
    $("drop").hidden = server.catalog !== null || $("choose").hidden;
    $("shelves").replaceChildren(asked.q ? element("h2", { role: "status" }, "Searching…") : "");
    $("browse").hidden = false;
    const shelves = await Promise.all(asked.q ? [hits(asked.q)] : [uploads(), videos(Number(asked.from ?? 0))]);
    if (visit !== visits) return;
    $("shelves").replaceChildren(...shelves);
    $("browse").scrollTop = scrolled.get(location.hash) ?? 0;
  } catch (error) {
    if (visit !== visits) return;
    $("shelves").replaceChildren();
    notify(error.message, canHelpToRetry(error) && show);
  }
}

function shelf(title, remark, cards, ...more) {
  const heading = element("h2", {}, title, " ", element("small", {}, remark));
  return element("section", {}, heading, element("ul", {}, ...cards), ...more);
}

function card(fields, picture, title, remark, { doubtful, error }) {
  const flags = [doubtful && flag("doubtful", doubtful === true ? "Doubtful" : `${doubtful} doubtful`), error && flag("failed", "Damaged")];
  const parts = [thumbnail(picture), element("span", {}, title), element("small", {}, remark), ...flags];
  return element("li", {}, element("a", { className: "card", href: link(fields) }, ...parts));
}

async function videos(from) {
  if (server.catalog === null) return "";
  const { total, videos: listed } = await requestJson(`v1/catalog/videos?offset=${from}&limit=${PAGE_SIZE}`);
  const cards = listed.map((video) =>
    card({ video: video.id }, `v1/catalog/videos/${video.id}/thumbnail`, video.name, count(video.shots, "shot"), video),
  );
  const turn = (label, to) => element("a", { className: "button", href: link({ from: to }) }, label);
  const pages = element(
    "nav",
    { className: "pages" },
    from > 0 && turn("Previous", Math.max(from - PAGE_SIZE, 0)),
    element("small", {}, `${from + 1} to ${from + listed.length}`),
    from + PAGE_SIZE < total && turn("Next", from + PAGE_SIZE),
  );
  return shelf(server.catalog, count(total, "file"), cards, total > PAGE_SIZE && pages);
}

async function hits(q) {
  const found = (await requestJson(`v1/catalog/search?${new URLSearchParams({ q, top: HITS })}`)).hits;
  const cards = found.map((hit) =>
    card({ video: hit.video, shot: hit.id }, shotThumbnail(hit), inLanguage(hit.captions), `${hit.name} ${times(hit)}`, hit),
  );
  return shelf(`“${q}”`, found.length ? "The closest shots, best first" : "No shot was found", cards);
}

async function uploads() {
  const cards = (await listUploads()).reverse().map(({ id, name, segments, error }) => {
    const picture = (segments.find(({ kind }) => kind === "scene") ?? segments[0]).thumbnail;
    const doubtful = segments.filter((segment) => segment.doubtful).length;
    const item = card({ upload: id }, picture, name, count(segments.length, "shot"), { doubtful, error });
    const onclick = () => notify(`Remove the captions of ${name}?`, () => forgetUpload(id).then(show), "Remove");
    item.append(element("button", { ariaLabel: `Remove ${name}`, onclick }, "×"));
    return item;
  });
  return cards.length ? shelf("Your uploads", "Kept in this browser only", cards) : "";
}

const shotThumbnail = ({ id, error }) => (error ? null : `v1/catalog/shots/${id}/thumbnail`);

// Returns a video of the catalog in the form that review.js shows.
async function openVideo(id) {
  const path = `v1/catalog/videos/${id}`;
  const video = await requestJson(path);
  if (!video.segments.length) throw Object.assign(new Error(`${video.name} has no captions: ${video.error}.`), { status: 404 });
  return {
    ...video,
    key: `catalog ${server.catalog}`,
    stem: video.name.split("/").at(-1),
    media: `${path}/file`,
    startTime: video.start_time,
    segments: video.segments.map((shot) => ({ ...shot, thumbnail: shotThumbnail(shot), english: shot.captions.en })),
    async save({ id: shot, version }, language, text) {
      try {
        const answer = await requestJson(`v1/catalog/shots/${shot}`, { language, text, version });
        return { shot: answer.shot, filesLeft: answer.files_left };
      } catch (error) {
        if (error.status !== 409) throw error;
        return { shot: error.answer.shot, isConflict: true };
      }
    },
    download: (format, target) => request(`${path}?${new URLSearchParams({ format, target })}`),
    // A browser does not say whether it lacks a decoder or the server lacks the file.
    checkMedia: () => request(`${path}/thumbnail`).then(() => "", (error) => error.message),
  };
}

async function upload(file) {
  const visit = visits;
  notify("");
  try {
    const id = await captionFile(file);
    if (!id) return;
    const open = () => (location.hash = link({ upload: id }));
    if (visit === visits && !document.activeElement.matches("textarea, #query")) open();
    else notify(`The captions of ${file.name} are ready.`, open, "Open");
  } catch (error) {
    notify(`${file.name}: ${error.message}`, canHelpToRetry(error) && (() => upload(file)));
  }
}

$("browse").onscroll = () => $("shelves").querySelector("li") && scrolled.set(location.hash, $("browse").scrollTop);
$("back").onclick = () => (history.state?.isFirst ? (location.hash = "") : history.back());
$("choose").onclick = $("drop").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files.length) upload(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
$("search").onsubmit = (event) => {
  event.preventDefault();
  notify("");
  const wanted = link({ q: $("query").value });
  if (location.hash === wanted) show();
  else location.hash = wanted;
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  const { types, files } = event.dataTransfer;
  if (!types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type !== "drop") return;
  if (files.length > 1) notify("Drop one file at a time.");
  else if (files.length) upload(files[0]);
};
addEventListener("hashchange", () => {
  if (!history.state) history.replaceState({ isFirst: false }, "");
  show();
});
if (!history.state) history.replaceState({ isFirst: true }, ""); // Back would leave the page from here
show();
