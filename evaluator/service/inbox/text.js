// Shows text and JSON that an attacker may have written. Nothing here makes markup from text.

const FOLD = { characters: 600, lines: 12, values: 40 };
const HIDDEN = String.raw`(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]`;
// Runs of one hidden character, long runs of spaces, and piles of accents.
const UNSEEN = new RegExp(String.raw`(${HIDDEN})\1{0,9999}| {17,}|(?<=\p{M}{3})(\p{M})\2{0,9999}`, "gu");
// The style forces all else from left to right, so these cannot reorder the digits beside them.
const LETTER = String.raw`(?=\p{L})[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]`;
const RIGHT_TO_LEFT = new RegExp(String.raw`${LETTER}(?: ?${LETTER}|\p{M}){0,999}`, "gu");
const WORD = /[^ "'(),:;<>]{1,999}/gu; // a whole address is one
const LOOK_ALIKE = /[\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Armenian}\p{sc=Cherokee}\p{sc=Coptic}\p{sc=Lisu}]/u;
const NAMES = { "\n": "↵", "\t": "tab", "\r": "CR", " ": "space" };

function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  return fill(made, children.flat());
}

function fill(parent, children) {
  for (const child of children) if (child) parent.append(child);
  return parent;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const codeOf = (text) => `U+${text.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

// The text, with what `show` gives in the place of each match, and `rest` of what lies between.
function replaced(text, pattern, show, rest) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    const shown = show(match);
    if (!shown) continue;
    parts.push(rest(text.slice(end, match.index)), shown);
    end = match.index + match[0].length;
  }
  return [...parts, rest(text.slice(end))].flat();
}

function sign([run]) {
  const [first, ...others] = run;
  const label = (NAMES[first] ?? codeOf(first)) + (others.length ? ` ×${others.length + 1}` : "");
  const shown = element("span", first in NAMES ? "sign plain" : "sign", label);
  return first === "\n" ? [shown, "\n"] : shown;
}

function lookAlikes([word]) {
  if (/^[!-~]*$/.test(word)) return null;
  const isMixed = /[a-z]/i.test(word);
  const poses = (each) => {
    const plain = each.normalize("NFKC");
    return /^\w$/.test(plain) || (isMixed && (LOOK_ALIKE.test(each) || /^[!-~]$/.test(plain)));
  };
  const flagged = ([each]) => poses(each) && element("span", "odd", each, element("span", "sign", codeOf(each)));
  return replaced(word, /[^!-~]/gu, flagged, String);
}

function visible(text) {
  const words = (part) => replaced(part, WORD, lookAlikes, String);
  const runs = (part) => replaced(part, RIGHT_TO_LEFT, ([run]) => element("bdi", "", run), words);
  return replaced(text, UNSEEN, sign, runs);
}

// One line of a list, which leads to the whole.
function brief(text, classes = "data") {
  return element("span", `brief ${classes}`, visible(text.slice(0, 160).replace(/[\n\t]+/g, " ")));
}

// A button in the place of what is left out. No call can be approved while its card has one.
function unfolder(label, unfold) {
  const button = element("button", "quiet unfold", label);
  button.unfold = unfold;
  return button;
}

function folded(text, classes, quote = "") {
  const shown = element("span", `data ${classes}`);
  const show = (part, end) => fill(shown, [quote, ...visible(part), end]);
  const head = text.slice(0, FOLD.characters).split("\n", FOLD.lines).join("\n");
  if (head === text) return show(text, quote);
  return show(head.replace(/[\ud800-\udbff]$/, ""), unfolder(`Show all ${counted(text.length, "character")}`, () => {
    shown.replaceChildren();
    show(text, quote);
  }));
}

// A number as the service wrote it, since JavaScript rounds those beyond 2^53.
class Numeral {
  constructor(source) { this.source = source; }
  valueOf() { return Number(this.source); }
}

function parseExactly(json) {
  let isInText = false;
  const tagged = json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') return (isInText = !isInText) ? '"t' : '"';
    return isInText ? token : `"n${token}"`;
  });
  return JSON.parse(tagged, (_, value) => {
    if (typeof value === "string") return value[0] === "n" ? new Numeral(value.slice(1)) : value.slice(1);
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key.slice(1), inner]));
  });
}

const isRecord = (value) => value !== null && Object.getPrototypeOf(value) === Object.prototype;

// Each scalar and each empty container, under a name that no other place can have.
function* leaves(value, name = "") {
  const inner = Array.isArray(value) || isRecord(value) ? Object.entries(value) : [];
  if (name && !inner.length) yield [name, value];
  for (const [key, each] of inner) {
    if (Array.isArray(value)) yield* leaves(each, `${name}[${key}]`);
    else if (/^[\w-]+$/.test(key)) yield* leaves(each, name ? `${name}.${key}` : key);
    else yield* leaves(each, `${name}["${key.replace(/["\\]/g, "\\$&")}"]`);
  }
}

function kindOf(value) {
  if (value instanceof Numeral) return ["number", value.source];
  if (typeof value === "string") return ["text", `"${value}"`];
  if (typeof value === "boolean") return ["boolean", String(value)];
  if (value === null) return ["no value", "null"];
  return Array.isArray(value) ? ["empty list", "[]"] : ["empty object", "{}"];
}

function valueBox(value) {
  return typeof value === "string" ? folded(value, "box", '"') : folded(kindOf(value)[1], "box literal");
}

function argumentList(args) {
  const all = [...leaves(args)];
  const rows = (some) => some.flatMap(([name, value]) => [
    element("dt", "", folded(name, ""), element("span", "soft", kindOf(value)[0])),
    element("dd", "", valueBox(value)),
  ]);
  if (!all.length) return element("p", "soft", "No arguments");
  const list = element("dl", "arguments", rows(all.slice(0, FOLD.values)));
  const rest = all.length > FOLD.values && unfolder(`Show all ${counted(all.length, "value")}`, () => {
    rest.remove();
    fill(list, rows(all.slice(FOLD.values)));
  });
  return element("div", "", list, rest);
}
