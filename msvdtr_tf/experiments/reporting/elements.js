"use strict";

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const { systems, items } = content;

// Okabe and Ito's colours, which stay apart for readers who are colour-blind.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];

/** Strings among the children become text nodes, so nothing is ever read as markup. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child != null));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function colourOf(system) {
  return `--system: ${COLOURS[system] ?? `hsl(${system * 137.5} 55% 50%)`}`;
}

function nameOf(system) {
  return html("span", { class: "name", style: colourOf(system) }, systems[system].name);
}
