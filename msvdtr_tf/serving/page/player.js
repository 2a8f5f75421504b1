// Shows a video with its subtitles, or each shot's thumbnail if the browser cannot play it.
import { $, NO_PICTURE } from "./parts.js";

const video = $("video");
const track = video.addTextTrack("subtitles");
let film;
let address; // of the file
let onShot; // told the number of the segment on screen
let current;
let texts = [];
let origin = 0; // what the browser's clock reads at second 0 of the captions
let wanted; // a seek that has not been reached yet

export function openPlayer(opened, listener) {
  closePlayer();
  [film, onShot, current, origin] = [opened, listener, 0, 0];
  address = film.media instanceof Blob ? URL.createObjectURL(film.media) : film.media;
  $("unplayable").textContent = "";
  if (!address) return useThumbnails("This browser keeps only the latest file");
  if (film.type.startsWith("image/")) return useStill(address);
  showOnly("video");
  video.src = address;
}

export function closePlayer() {
  URL.revokeObjectURL(address);
  [film, wanted, texts] = [undefined, undefined, []];
  video.removeAttribute("src");
  video.load();
}

export function showSubtitles(captions) {
  texts = captions;
  $("subtitle").textContent = texts[current] ?? "";
  track.mode = "showing";
  for (const cue of [...track.cues]) track.removeCue(cue);
  film.segments.forEach(({ start, end }, number) => {
    const text = texts[number]?.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    if (text) track.addCue(new VTTCue(origin + start, origin + end, text));
  });
}

// Plays a shot from its start, or else pauses within it.
export function showShot(number, plays) {
  const { start, end, thumbnail } = film.segments[number];
  const isThere = number === current && video.readyState && video.currentTime > origin + start + 0.01;
  setCurrent(number);
  if (video.hidden) {
    if (start !== null || $("unplayable").textContent) useStill(thumbnail);
    return;
  }
  video.pause();
  // A little past the cut, so that rounding cannot land on the shot before.
  if (plays || !isThere) wanted = { second: plays ? start + 0.001 : (start + end) / 2, plays };
  seek();
}

// Chromium stops a seek at the duration, which for an MP4 that starts late grows as it is read.
function seek() {
  if (!wanted || !video.readyState) return;
  const time = origin + wanted.second;
  video.currentTime = time;
  if (origin && time > video.duration) return;
  if (wanted.plays) video.play().catch(() => {}); // the browser may insist on its own button
  wanted = undefined;
}

function setCurrent(number) {
  current = number;
  $("subtitle").textContent = texts[number] ?? "";
  onShot(number);
}

function showOnly(id) {
  video.hidden = id !== "video";
  $("still").hidden = $("subtitle").hidden = id === "video";
}

function useStill(source) {
  showOnly("still");
  $("still").src = source ?? NO_PICTURE;
}

function useThumbnails(cause) {
  video.pause();
  $("unplayable").textContent = `${cause}, so each shot's thumbnail is shown instead.`;
  useStill(film.segments[current].thumbnail);
}

async function cannotShow() {
  const failed = film;
  useThumbnails("This browser cannot show the picture");
  const cause = await failed.checkMedia?.();
  if (cause && film === failed) $("unplayable").textContent = cause;
}

const setShape = (width, height) => $("screen").style.setProperty("--shape", `${width} / ${height}`);

video.onloadedmetadata = () => {
  if (!video.videoWidth) return cannotShow(); // it would play the sound over a black box
  setShape(video.videoWidth, video.videoHeight);
  // Chromium shows the file's own clock, while other browsers may count from 0.
  const hasOwnClock = video.currentTime > 0 || video.duration > film.segments.at(-1).end + film.startTime / 2;
  origin = hasOwnClock ? Math.max(film.startTime, 0) : 0;
  wanted ??= { second: film.segments[0].start + 0.001 };
  showSubtitles(texts);
  seek();
};
video.ondurationchange = () => origin && seek();
video.ontimeupdate = () => {
  if (!film || wanted || video.hidden) return;
  const number = Math.max(film.segments.findLastIndex(({ start }) => origin + start <= video.currentTime), 0);
  if (number !== current) setCurrent(number);
};
video.onplay = () => (wanted = undefined);
video.onerror = () => film && cannotShow();
$("still").onload = ({ target }) => setShape(target.naturalWidth, target.naturalHeight);
$("still").onerror = () => (film && !$("unplayable").textContent ? cannotShow() : useStill());
