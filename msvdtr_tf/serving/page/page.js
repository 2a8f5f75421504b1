// Uploads one file at a time and shows its captions. File names and captions are only set as text.
const $ = (id) => document.getElementById(id);
const video = $("video");
let server; // what /v1/info says
let upload; // the request in progress
let reply; // the captions on show
let language;
const addresses = new Map();

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Returns an address for a blob, and frees the one that had the same role before.
function addressOf(role, blob) {
  URL.revokeObjectURL(addresses.get(role));
  addresses.set(role, URL.createObjectURL(blob));
  return addresses.get(role);
}

function authorization() {
  const token = $("token").value.trim();
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

function showProgress(status, fraction) {
  $("working").hidden = false;
  $("status").textContent = status;
  if (fraction === undefined) $("progress").removeAttribute("value");
  else $("progress").value = fraction;
}

async function connect() {
  showError("");
  const response = await fetch("v1/info", { headers: authorization() });
  $("sign-in").hidden = response.status !== 401;
  if (response.status === 401) return showError($("token").value && "That token is not right.");
  const found = await response.json();
  $("model").textContent = `msvdtr-tf · ${found.model}`;
  if (!found.languages.length) {
    return showError("This server has no captioner. It translates text at POST /v1/translate.");
  }
  server = found;
  const { upload_mb: megabytes, video_seconds: seconds } = server.limits;
  const length = seconds < 120 || seconds % 60 ? `${seconds} seconds` : `${seconds / 60} minutes`;
  $("limits").textContent = `Up to ${megabytes} MB and ${length}. The server keeps no copy.`;
  $("drop").hidden = false;
}

function send(file) {
  upload?.abort();
  video.pause();
  showError("");
  $("result").hidden = true;
  const fail = (cause) => showError(`${file.name}: ${cause}`);
  if (file.size > server.limits.upload_mb * 1e6) {
    return fail(`The file is over this server's limit of ${server.limits.upload_mb} MB.`);
  }
  const form = new FormData();
  form.set("target", server.languages.join(","));
  form.set("shots", "true");
  form.set("format", "progress");
  form.set("file", file);

  // fetch() cannot report the progress of an upload.
  const request = (upload = new XMLHttpRequest());
  const lastLine = () => request.responseText.split("\n").at(-2);
  request.open("POST", "v1/caption");
  for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
  request.upload.onprogress = ({ loaded, total }) => showProgress(`Uploading ${file.name}`, loaded / total);
  request.upload.onload = () => showProgress(`Finding the shots of ${file.name}`);
  request.onprogress = () => {
    const { done, total } = (request.status === 200 && JSON.parse(lastLine() ?? "{}")) || {};
    if (total) showProgress(`Captioning ${file.name}: ${done} of ${total} done`, done / total || undefined);
  };
  request.onload = () => {
    let answer = {};
    try {
      answer = JSON.parse(request.status === 200 ? lastLine() : request.responseText);
    } catch {} // a proxy's error page is not JSON
    if (answer.segments) showResult(file, answer);
    else fail(answer.detail ?? `The server answered with status ${request.status}.`);
  };
  request.onerror = () => fail("The connection to the server was lost.");
  request.onloadend = () => ($("working").hidden = true);
  showProgress(`Uploading ${file.name}`, 0);
  request.send(form);
}

function showResult(file, answer) {
  reply = answer;
  const isImage = file.type.startsWith("image/");
  const player = isImage ? $("image") : video;
  for (const part of $("screen").children) part.hidden = part !== player;
  player.src = addressOf("media", file);
  $("downloads").hidden = isImage;
  $("name").textContent = file.name;
  $("languages").replaceChildren(
    ...server.languages.map((code) =>
      element("button", { value: code, onclick: () => showLanguage(code) }, nameOf(code)),
    ),
  );
  showLanguage(language ?? server.languages[0]);
  $("result").hidden = false;
}

function showLanguage(code) {
  language = code;
  for (const button of $("languages").children) button.ariaPressed = button.value === code;
  $("captions").lang = code;
  $("captions").replaceChildren(
    ...reply.segments.map(({ start, captions }) => {
      const time = element("time", { hidden: $("downloads").hidden }, clock(start));
      // A little past the cut, so that rounding cannot land on the shot before.
      const jump = () => (video.currentTime = start + 0.001);
      return element("li", {}, element("button", { onclick: jump }, time, element("span", {}, captions[code])));
    }),
  );
  for (const [format, type] of [["srt", "application/x-subrip"], ["vtt", "text/vtt"]]) {
    $(format).href = addressOf(format, new Blob([reply.subtitles[code][format]], { type }));
    $(format).download = `${reply.id}.${code}.${format}`;
  }
  const track = element("track", { kind: "subtitles", srclang: code, label: nameOf(code), src: $("vtt").href });
  for (const old of video.textTracks) old.mode = "disabled"; // or its last cue stays on screen
  video.replaceChildren(track);
  track.track.mode = "showing";
  markCurrentCaption();
}

function markCurrentCaption() {
  const list = $("captions");
  const current = reply.segments.findLastIndex(({ start }) => start <= video.currentTime);
  list.querySelectorAll("button").forEach((button, number) => {
    const wasCurrent = button.ariaCurrent === "true";
    button.ariaCurrent = number === current;
    if (number === current && !wasCurrent && !list.matches(":hover")) {
      list.scrollTo({ top: button.offsetTop - list.clientHeight / 3, behavior: "smooth" });
    }
  });
}

function nameOf(code) {
  try {
    return new Intl.DisplayNames([code], { type: "language" }).of(code);
  } catch {
    return code; // a run may call its language anything
  }
}

function clock(seconds) {
  const whole = Math.floor(seconds ?? 0);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

function start() {
  connect().catch(() => showError("The server does not answer. Reload the page to try again."));
}

video.ontimeupdate = markCurrentCaption;
for (const player of [video, $("image")]) {
  player.onerror = () => {
    player.hidden = true;
    $("unplayable").hidden = false;
  };
}
$("cancel").onclick = () => upload.abort();
$("file").onchange = ({ target }) => {
  if (target.files.length) send(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  start();
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { files } = event.dataTransfer;
  if (files.length > 1) showError("Drop one file at a time.");
  else if (server && files.length) send(files[0]);
};
start();
