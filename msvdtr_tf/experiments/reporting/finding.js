const WORD_START = new RegExp(
  [
    /(?<![\p{L}\p{M}]['’]?)\p{L}/u, // a suffix, as in Ankara'da, starts no word
    /(?<!\p{N})\p{N}/u, // the number in an id such as vid1234
    /[^\p{L}\p{M}\p{N}\s]/u,
    /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u, // scripts without spaces
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gu",
);

/** The form in which text is both shown and searched, so that positions agree. */
const tidy = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();

// What a typed i of each kind finds. The capital I is that of i in English, and of ı in Turkish.
const KINDS_OF_I = { i: "iIı", I: "iIı", ı: "ıI", İ: "iI" };

/** A typed u also finds ü, for keyboards that lack it. A typed ü finds only ü. */
function standsFor(typed, letter) {
  if (!letter) return false;
  const forms = letter === "İ" ? ["i"] : [letter, letter.normalize("NFD")[0]];
  return forms.some(
    (form) => KINDS_OF_I[typed]?.includes(form) ?? form.toLowerCase() === typed.toLowerCase(),
  );
}

/** Return [start, end] of each place where `query` begins a word of `text`. */
function matchesIn(text, query) {
  const [typed, found] = [query.split(""), []];
  for (const { index } of query ? text.matchAll(WORD_START) : []) {
    const overlaps = found.length && index < found.at(-1)[1];
    if (!overlaps && typed.every((letter, i) => standsFor(letter, text[index + i]))) {
      found.push([index, index + query.length]);
    }
  }
  return found;
}

/** A line of the page that can be searched. `words` pairs each word with whether it is known. */
class Line {
  constructor(node, words) {
    this.node = node;
    this.words = words.map(([word, known]) => [tidy(word), known]);
    this.text = this.words.map(([word]) => word).join(" ");
    this.matches = [];
    this.draw();
  }

  /** Mark the matches of `query`, and return whether there are any. */
  find(query) {
    const wasMarked = this.matches.length > 0;
    this.matches = matchesIn(this.text, query);
    if (wasMarked || this.matches.length) this.draw();
    return this.matches.length > 0;
  }

  draw() {
    let start = 0;
    const parts = this.words.map(([word, known]) => {
      const space = start ? this.marked(start - 1, start) : null;
      const letters = this.marked(start, start + word.length);
      start += word.length + 1;
      return [space, known ? letters : html("span", { class: "stray" }, letters)];
    });
    this.node.replaceChildren();
    fill(this.node, {}, parts);
  }

  /** Return the text from `start` to `end`, with what matches in <mark> elements. */
  marked(start, end) {
    const parts = [];
    for (const match of this.matches) {
      const [from, to] = [Math.max(match[0], start), Math.min(match[1], end)];
      if (from >= to) continue;
      parts.push(this.text.slice(start, from), html("mark", {}, this.text.slice(from, to)));
      start = to;
    }
    return [...parts, this.text.slice(start, end)];
  }
}
