// Sends requests to the server, and asks for the token whenever the server wants one.
import { $ } from "./parts.js";

export const LOST = "The connection to the server was lost.";
let signingIn;

// A browser may forbid storage. What is remembered then lasts only until a reload.
export const tabStorage = (() => {
  try {
    return sessionStorage;
  } catch {
    return {};
  }
})();

export const authorization = () => (tabStorage.token ? { Authorization: `Bearer ${tabStorage.token}` } : {});

// Returns the response, or throws an error that has the server's answer. A `body` makes it a POST.
export async function request(path, body) {
  const posting = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers: authorization(), cache: "no-store", ...posting }).catch(lost);
  if (response.ok) return response;
  if (response.status !== 401) throw refusal(response.status, await response.text().catch(lost));
  await (signingIn ??= signIn());
  if (path !== "v1/info") await request("v1/info"); // renews the cookie for videos and thumbnails
  return request(path, body);
}

export const requestJson = async (path, body) => (await request(path, body)).json().catch(lost);

export function refusal(status, text) {
  let answer = {};
  try {
    answer = JSON.parse(text);
  } catch {} // a proxy's error page is not JSON
  return Object.assign(new Error(answer.detail ?? `The server answered with status ${status}.`), { status, answer });
}

function lost() {
  throw new Error(LOST);
}

function signIn() {
  const ask = (message) => {
    $("asking").textContent = message;
    $("sign-in").hidden = false;
    $("token").focus();
    $("token").select();
  };
  ask(tabStorage.token ? "That token is not right." : "This server asks for a token.");
  return new Promise((resolve) => {
    $("sign-in").onsubmit = (event) => {
      event.preventDefault();
      const token = $("token").value.trim();
      if (!/^[!-~]+$/.test(token)) return ask("That token is not right. A token has no spaces, and no letters such as ş.");
      tabStorage.token = token;
      $("sign-in").hidden = true;
      signingIn = undefined;
      resolve();
    };
  });
}
