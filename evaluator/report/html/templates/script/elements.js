"use strict";
// Corpus text reaches the page only through `element` and `Option`, as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const chip = (word, tag = "span") => element(tag, `chip ${word}`, word);
const code = (text) => element("code", "", text);
const soft = (text) => element("span", "of", text);
// A quoted value may be an attacker's, so a backtick in it is no markup.
const prose = (text) => text.split(/("(?:[^"\\]|\\.)*"|`[^`]*`)/).map(
  (part, index) => (index % 2 && part[0] === "`" ? code(part.slice(1, -1)) : part));
const list = (items, view = (item) => [item]) =>
  element("ul", "", ...items.map((item) => element("li", "", ...view(item))));

function press(buttons, chosen) {
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
}

// The next Tab then goes on from here. What is no control stays out of the order of tabs.
function focusOn(node, block) {
  if (!node) return;
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
  node.scrollIntoView({ block });
}

// An entry holds the positions of its items, all of which come before it.
function unpack(id) {
  const { pool, items } = JSON.parse(byId(id).textContent);
  const values = [];
  for (const entry of pool) {
    if (Array.isArray(entry)) values.push(entry.map((at) => values[at]));
    else if (entry && typeof entry === "object") {
      values.push(Object.fromEntries(Object.entries(entry).map(([key, at]) => [key, values[at]])));
    } else values.push(entry);
  }
  return items.map((at) => values[at]);
}

const scenarios = unpack("scenario-data");
const policies = unpack("tool-data");
// If the list is a sample: how many scenarios of the corpus have each suite, attack and verdicts.
const census = unpack("census-data");
