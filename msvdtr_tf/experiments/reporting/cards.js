const REFERENCES_SHOWN = 4;
const strips = new Map(content.strips);

/** One clip or sentence, with each run's output for it. */
class Card {
  constructor(item, place) {
    this.query = "";
    this.outputs = systems.map((system) => system.outputs[place]);
    this.lines = [];
    const columns = this.outputs.map((output, index) => this.outputOf(output, index));
    const sides = [this.inputsOf(item), html("div", { class: "outputs" }, columns)];
    this.node = html("article", { class: "panel" }, sides);
  }

  /** Show the card only if it has `query`, and unfold the references if a match is among them. */
  find(query) {
    if (query === this.query) return;
    this.query = query;
    const found = this.lines.filter((line) => line.find(query));
    this.node.hidden = Boolean(query) && !found.length;
    if (this.more) this.more.open = found.some((line) => this.more.contains(line.node));
  }

  /** A run that lacks `metric` shows its first one instead. */
  showScores(metric) {
    this.node.querySelectorAll(".score").forEach((label, index) => {
      const { scores } = this.outputs[index];
      const key = metric in scores ? metric : systems[index].metrics[0];
      label.textContent = `${content.metrics[key]} ${scores[key].toFixed(1)}`;
    });
  }

  line(tag, attributes, words) {
    this.lines.push(new Line(html(tag, { dir: "auto", ...attributes }), words));
    return this.lines.at(-1).node;
  }

  inputsOf({ id, clip, source, references }) {
    const plain = (tag, text, attributes = {}) => this.line(tag, attributes, [[text, true]]);
    const style = { class: "references", lang: systems[0].language };
    const list = (texts) => html("ul", style, texts.map((text) => plain("li", text)));
    const more = references.slice(REFERENCES_SHOWN);
    const summary = html("summary", {}, `${more.length} more`);
    this.more = more.length ? html("details", {}, summary, list(more)) : null;
    const src = strips.get(clip);
    return html(
      "div",
      { class: "inputs" },
      html("h2", {}, clip === null ? "Sentence " : null, plain("span", id)),
      src ? html("img", { class: "strip", src, alt: `Frames of ${clip}` }) : null,
      source === null ? null : plain("p", source, { class: "source" }),
      list(references.slice(0, REFERENCES_SHOWN)),
      this.more,
    );
  }

  outputOf(output, index) {
    return html(
      "div",
      { class: "output" },
      html("h3", {}, nameOf(index), html("span", { class: "score" })),
      this.line("p", { class: "text", lang: systems[index].language }, output.words),
      output.maps.length ? attentionOf(output) : null,
    );
  }
}

/** Maps have many elements, so each is drawn when it is first opened. */
function attentionOf({ maps, pieces }) {
  const over = maps.map((map) => (map.over === "frames" ? "frames" : "words")).join(" and ");
  const summary = html("summary", {}, `Attention over ${over}`);
  const details = html("details", { class: "attention" }, summary);
  const draw = () => details.append(...maps.map((map) => attentionMap(map, pieces)));
  details.addEventListener("toggle", draw, { once: true });
  return details;
}
