// What every part of the page uses. Names and captions are only ever set as text.
export const $ = (id) => document.getElementById(id);

// Children that are false, null or empty are left out.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (label, onclick) => element("button", { onclick }, label);
export const flag = (kind, text) => element("span", { className: `flag ${kind}` }, text);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const NO_PICTURE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='16' height='9'/>";

export function thumbnail(address) {
  const image = element("img", { alt: "", loading: "lazy", src: address ?? NO_PICTURE });
  image.onerror = () => (image.src = NO_PICTURE);
  return image;
}

export function times({ start, end }) {
  const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 19).replace(/^00:0?|^0/, "");
  return start === null ? "" : `${clock(start)}–${clock(end)}`;
}

// Shows a message above the page, with a button if something can be done about it.
export function notify(message, action, label = "Try again") {
  $("notice").hidden = !message;
  $("message").textContent = message;
  $("act").hidden = !action;
  $("act").textContent = label;
  $("act").onclick = () => {
    notify("");
    action();
  };
}

$("dismiss").onclick = () => notify("");
