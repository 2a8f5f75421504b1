const metrics = [...new Set(systems.flatMap((system) => system.metrics))];
const unit = items[0].source === null ? "clips" : "sentences";
const number = (value) => value.toLocaleString("en");
const controls = byId("controls").elements;

function scoreOf({ scores, intervals }, key) {
  if (!(key in scores)) return "–";
  const range = intervals[key]?.map((end) => end.toFixed(1)).join(" to ");
  return [html("b", {}, scores[key].toFixed(1)), range && html("small", {}, range)];
}

function showSystems() {
  byId("summary").textContent =
    `${number(items.length)} of ${number(content.total)} ${unit} of the ${content.split} split. ` +
    "Scores are those of the whole split, with their 95% intervals.";
  const columns = [
    ["Run", (_, index) => nameOf(index)],
    ...metrics.map((key) => [content.metrics[key], (system) => scoreOf(system, key)]),
    ["Task", (system) => system.task],
    ["Model", (system) => system.architecture],
    ["Parameters", (system) => number(system.parameters)],
    ["Epochs", (system) => number(system.history.at(-1)?.epoch ?? 0)],
    ["Items", (system) => number(system.items)],
  ];
  // A narrow screen has no room for the row of heads, so each cell carries its own.
  const cells = (system, index) =>
    columns.map(([head, value]) => html("td", { "data-head": head }, value(system, index)));
  byId("systems").append(
    html("thead", {}, html("tr", {}, columns.map(([head]) => html("th", {}, head)))),
    html("tbody", {}, systems.map((system, index) => html("tr", {}, cells(system, index)))),
  );
  const signatures = systems.flatMap((system) =>
    system.metrics.map((key) => `${content.metrics[key]}: ${system.signatures[key]}`),
  );
  byId("signatures").append(...[...new Set(signatures)].map((text) => html("li", {}, text)));
}

function showCurves() {
  fill(byId("curves"), {}, [
    learningCurve("Training loss", "loss"),
    learningCurve("Validation loss", "val_loss"),
    ["bleu", "cider", "chrf"].map((key) => learningCurve(`Validation ${content.metrics[key]}`, key)),
  ]);
}

/** Cards with a lower rank come first. */
function rankOf(card) {
  const [order, metric, chosen] = ["order", "metric", "system"].map((id) => byId(id).value);
  const scores = card.outputs
    .filter((output, i) => metric in output.scores && (order === "gap" || ["", `${i}`].includes(chosen)))
    .map((output) => output.scores[metric] * (metric === "ter" ? -1 : 1));
  if (order === "split" || !scores.length) return 0;
  if (order === "gap") return Math.min(...scores) - Math.max(...scores);
  const total = scores.reduce((sum, score) => sum + score);
  return order === "best" ? -total : total;
}

/** Say why a search finds nothing, or why it misses the id that was typed. */
function explain(query, shown) {
  const named = content.leftOut.filter((id) => matchesIn(tidy(id), query).length);
  const missed = named.find((id) => tidy(id).length === query.length) ?? (shown ? null : named[0]);
  const limit =
    `This page holds ${number(items.length)} of the split's ${number(content.total)} ${unit}. ` +
    `To include them all, make the report with --max-items ${content.total}.`;
  if (missed) return `${items[0].clip === null ? "Sentence " : ""}${missed} was left out. ${limit}`;
  if (shown) return "";
  return `No word or id here starts with “${query}”. ${items.length < content.total ? limit : ""}`;
}

/** Make the list agree with the controls. Return whether its cards or their order changed. */
function arrange() {
  const visible = () => [...byId("items").querySelectorAll("article:not([hidden])")];
  const [before, query] = [visible(), tidy(byId("search").value)];
  for (const card of cards) {
    card.rank = rankOf(card);
    card.showScores(byId("metric").value);
    card.find(query);
  }
  for (const card of cards.toSorted((a, b) => a.rank - b.rank)) byId("items").append(card.node);
  const after = visible();
  byId("system").disabled = ["split", "gap"].includes(byId("order").value);
  byId("count").textContent = `${number(after.length)} shown`;
  byId("note").textContent = explain(query, after.length);
  return before.length !== after.length || before.some((node, i) => node !== after[i]);
}

function openMaps() {
  for (const details of maps) details.open = byId("attention").checked;
}

// The address holds the controls' values, so that Back, a reload or a link gives the same list.
function saveControls() {
  const valueOf = (control) => (control.type === "checkbox" ? control.checked || "" : control.value);
  const values = [...controls].map((control) => [control.id, valueOf(control)]);
  history.replaceState(null, "", `#${new URLSearchParams(values.filter(([, value]) => value))}`);
}

function restoreControls() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    if (control.type === "checkbox") control.checked = saved.has(control.id);
    else control.value = saved.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  arrange();
  openMaps();
}

function showControls() {
  const option = (value, text) => html("option", { value }, text);
  byId("metric").append(...metrics.map((key) => option(key, content.metrics[key])));
  byId("system").append(option("", "all runs"), ...systems.map(({ name }, i) => option(i, name)));
  if (systems.length < 2) byId("order").querySelector("[value=gap]").remove();
  byId("attention").parentElement.hidden = !maps.length;

  for (const control of controls) {
    control.addEventListener("input", () => {
      const isScrolled = byId("list").getBoundingClientRect().top < 0;
      if (control.id === "attention") openMaps();
      else if (arrange() && isScrolled) byId("list").scrollIntoView();
      saveControls();
    });
  }
  for (const details of maps) {
    details.addEventListener("toggle", () => {
      if (details.open || !byId("attention").checked) return;
      byId("attention").checked = false;
      saveControls();
    });
  }
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", restoreControls);
}

const cards = items.map((item, place) => new Card(item, place));
const maps = cards.flatMap((card) => [...card.node.querySelectorAll(".attention")]);
showSystems();
showCurves();
showControls();
restoreControls();
