// Uploads a file, and keeps its captions in this browser, since the server keeps nothing.
import { $, notify } from "./parts.js";
import { LOST, authorization, refusal, request, requestJson } from "./server.js";

const unstored = new Map(); // uploads for which the browser had no room
const files = new Map(); // chosen since the page was loaded; only the latest outlasts a reload
let database;
let cancel;

// Runs `act` on a store of IndexedDB, and returns the result of its request once that is on disk.
async function stored(store, act) {
  database ??= new Promise((resolve, reject) => {
    const opening = indexedDB.open("msvdtr-tf");
    opening.onupgradeneeded = () => ["uploads", "file"].forEach((name) => opening.result.createObjectStore(name));
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  const transaction = (await database).transaction(store, "readwrite");
  const asked = act(transaction.objectStore(store));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(asked.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

async function keep(upload) {
  try {
    await stored("uploads", (store) => store.put(upload, upload.id));
    unstored.delete(upload.id);
  } catch {
    unstored.set(upload.id, upload);
    notify("This browser cannot store the captions. Download them before you leave or reload the page.");
  }
}

export async function listUploads() {
  const kept = await stored("uploads", (store) => store.getAll()).catch(() => []);
  return [...kept.filter(({ id }) => !unstored.has(id)), ...unstored.values()];
}

export async function forgetUpload(id) {
  unstored.delete(id);
  await Promise.allSettled(["uploads", "file"].map((name) => stored(name, (store) => store.delete(id))));
}

// Returns an upload in the form that review.js shows.
export async function openUpload(id) {
  const uploads = await listUploads();
  const upload = uploads.find((each) => each.id === id);
  if (!upload) throw Object.assign(new Error("This browser does not have those captions."), { status: 404 });
  const file = files.get(id) ?? (await stored("file", (store) => store.get(id)).catch(() => null));
  const current = async () => unstored.get(id) ?? (await stored("uploads", (store) => store.get(id))) ?? upload;
  return {
    ...upload,
    key: `upload ${id}`,
    media: file,
    startTime: upload.clock?.start_time ?? 0,
    related: uploads.flatMap(({ segments }) => segments),
    // The stored captions are read again, because another tab may have changed them.
    async save(segment, language, text) {
      const latest = await current();
      const shot = latest.segments[segment.id];
      if (shot.version !== segment.version) return { shot, isConflict: true };
      shot.captions[language] = text;
      shot.corrected = [...new Set([...shot.corrected, language])];
      Object.assign(shot, { version: shot.version + 1, doubtful: false, confidence: null });
      if (text && shot.kind === "blank") shot.kind = "scene";
      await keep(latest);
      return { shot };
    },
    async download(format, target) {
      const segments = (await current()).segments.map(({ thumbnail, ...rest }) => rest);
      return request("v1/render", { format, target, segments, name: upload.name, clock: upload.clock });
    },
  };
}

// Captions a file, and returns the id of its upload, or nothing if it was cancelled.
export async function captionFile(file) {
  const { limits } = await requestJson("v1/info"); // finds a wrong token before the file is sent
  if (file.size > limits.upload_mb * 1e6) {
    throw Object.assign(new Error(`The file is over this server's limit of ${limits.upload_mb} MB.`), { status: 413 });
  }
  const reply = await send(file);
  if (!reply) return;
  const { id: stem, clock, error, captions, thumbnails, suggestions } = reply;
  const segments = reply.segments.map((segment, id) => ({
    ...segment,
    ...{ id, version: 0, corrected: [], english: segment.captions.en },
    ...{ thumbnail: thumbnails[id], suggestions: suggestions?.[id] ?? {} },
  }));
  const id = String(Date.now());
  files.set(id, file);
  await keep({ id, name: file.name, type: file.type, stem, clock, error, segments, languages: Object.keys(captions) });
  await stored("file", (store) => store.clear() && store.put(file, id)).catch(() => {}); // thumbnails will do
  return id;
}

function send(file) {
  const form = new FormData();
  for (const field of Object.entries({ target: "all", shots: true, thumbnails: true, format: "progress", file })) {
    form.set(...field);
  }
  const sending = new XMLHttpRequest(); // fetch() cannot report the progress of an upload
  const lastLine = () => JSON.parse(sending.responseText.split("\n").at(-2) ?? "{}");
  cancel?.();
  cancel = $("cancel").onclick = () => sending.abort();
  sending.open("POST", "v1/caption");
  for (const header of Object.entries(authorization())) sending.setRequestHeader(...header);
  sending.upload.onprogress = ({ loaded, total }) => showProgress(`Uploading ${file.name}`, loaded / total);
  sending.upload.onload = () => showProgress(`Finding the shots of ${file.name}`);
  sending.onloadend = () => ($("working").hidden = true);
  showProgress(`Uploading ${file.name}`, 0);
  return new Promise((resolve, reject) => {
    sending.onprogress = () => {
      const { done, total } = sending.status === 200 ? lastLine() : {};
      if (done || total > 1) showProgress(`${done} of ${total} shots done in ${file.name}`, done / total || undefined);
      else if (total) showProgress(`Captioning ${file.name}`);
    };
    sending.onload = () => {
      if (sending.status !== 200) return reject(refusal(sending.status, sending.responseText));
      const last = lastLine();
      if (last.segments) resolve(last);
      else reject(new Error(last.detail ?? LOST));
    };
    sending.onerror = () => reject(new Error(LOST));
    sending.onabort = () => resolve();
    sending.send(form);
  });
}

function showProgress(status, fraction) {
  $("working").hidden = false;
  $("status").textContent = status;
  if (fraction === undefined) $("progress").removeAttribute("value");
  else $("progress").value = fraction;
}
