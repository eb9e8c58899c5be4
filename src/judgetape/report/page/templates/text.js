// Users' and models' text, set so that it reads well. Every character that was written is shown.

const byId = (id) => document.getElementById(id);
const amount = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;

// Strings become text nodes, so nothing from the data, a model or the address is read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function button(className, text, action) {
  const node = element("button", className, text);
  node.type = "button";
  node.addEventListener("click", () => action(node));
  return node;
}

// Control codes, marks that reorder a line, and characters that have no picture.
const UNSEEN = /[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff]|\r(?!\n)|[\u{e0000}-\u{e007f}](?<!\u{1f3f4}[\u{e0020}-\u{e007f}]{1,8})/gu;
const FENCED = /^ *(`{3,}|~{3,})[^`\n]*\n[^]*?(?:^ *\1[`~]* *\r?(?:\n|$)|(?![^]))/gm;
const PARAGRAPH = /(?:^.*\S.*(?:\r?\n|$))+/gm;
const CODE_LINE = /^(?: {4}|\t)(?![-*•] |\d+\. )|[{};] *$|^ *(?:(?:def|class|function|fn|func) \w+.*[(:{]|import [\w.{*]|from [\w.]+ import |#include|return\b|(?:for|if|elif|while|with) .*:$|(?:else|try):$|SELECT |FROM |WHERE |[\w.[\]]+ [-+:]?= \S|[\w.]+\(.*\)$|<\/?\w+[^<>]*>$)/;
const INLINE_CODE = /`[^`\n]+`/g;
const FOLD_CHARACTERS = 1500;
const FOLD_LINES = 20;

function spelled(character) {
  const code = character.codePointAt(0);
  const [letter, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return { "\r": "\\r", "\n": "\\n", "\t": "\\t" }[character] ?? `\\${letter}${code.toString(16).padStart(digits, "0")}`;
}

const oneLine = (name) => name.replace(UNSEEN, spelled).replace(/[\r\n\t]/g, spelled);

// The nodes for a part of a text. Each layer is some spans of the text and a way to wrap one.
function layered(text, start, end, [layer, ...inner]) {
  if (!layer) return [text.slice(start, end)];
  const nodes = [];
  // Parts are asked for from left to right, so a layer never looks back.
  for (layer.next ??= 0; layer.spans[layer.next]?.[0] < end; layer.next++) {
    const span = layer.spans[layer.next];
    const [from, to] = [Math.max(span[0], start), Math.min(span[1], end)];
    if (from < to) nodes.push(layered(text, start, from, inner), layer.wrap(layered(text, from, to, inner), text.slice(from, to)));
    start = Math.max(start, to);
    if (span[1] > end) break;
  }
  return [nodes, layered(text, start, end, inner)];
}

const markLayer = (spans) => ({ spans, wrap: (nodes) => element("mark", "", nodes) });
const unseenLayer = (text, pattern = UNSEEN) => ({ spans: spansOf(text, pattern), wrap: (_, code) => element("span", "control", spelled(code)) });

// Fenced blocks, and paragraphs in which most lines look like code.
function codeSpans(text) {
  const fenced = spansOf(text, FENCED);
  if (fenced.length) return fenced;
  const spans = [];
  for (const [start, end] of spansOf(text, PARAGRAPH)) {
    const lines = text.slice(start, end).trimEnd().split(/\r?\n/);
    if (2 * lines.filter((line) => line.length < 200 && CODE_LINE.test(line)).length <= lines.length) continue;
    const last = spans.at(-1);
    if (last && !text.slice(last[1], start).trim()) last[1] = end;
    else spans.push([start, end]);
  }
  return spans;
}

// From `lostFrom` on, the text is struck out.
function textView(text, pattern, lostFrom = text.length) {
  const view = element("div", "text", layered(text, 0, text.length, [
    { spans: codeSpans(text), wrap: (nodes) => element("pre", "", nodes) },
    { spans: spansOf(text, INLINE_CODE), wrap: (nodes) => element("code", "", nodes) },
    { spans: [[lostFrom, text.length]], wrap: (nodes) => element("del", "", nodes) },
    markLayer(spansOf(text, pattern)),
    unseenLayer(text),
  ]));
  view.dir = "auto";
  return view;
}

function nameView(name, spans = []) {
  const breaks = new RegExp(`${UNSEEN.source}|[\\r\\n\\t]`, "gu");
  return element("bdi", "", layered(name, 0, name.length, [markLayer(spans), unseenLayer(name, breaks)]));
}

function excerptView({ text, start, end }) {
  const [from, to] = [Math.max(0, start - 50), Math.min(text.length, end + 90)];
  const part = text.slice(from, to).toWellFormed();
  const layers = [markLayer([[start - from, end - from]]), unseenLayer(part)];
  return element("bdi", "", from > 0 && "…", layered(part, 0, part.length, layers), to < text.length && "…");
}

const isObject = (value) => value !== null && typeof value === "object";
const isTurn = (value) => isObject(value) && Object.keys(value).join() === "role,content";

// A text, a conversation, or a record with its fields.
function valueView(value, pattern) {
  if (!isObject(value)) return textView(String(value), pattern);
  if (!Array.isArray(value)) return fieldsView(value, (inner) => valueView(inner, pattern));
  if (!value.length) return element("span", "none", "(none)");
  if (!value.every(isTurn)) return element("ul", "", value.map((one) => element("li", "", valueView(one, pattern))));
  return element("div", "turns", value.map(({ role, content }) => element("div", "turn",
    element("b", "role", nameView(String(role), spansOf(String(role), pattern))), valueView(content, pattern))));
}

function fieldsView(record, view) {
  return element("dl", "", Object.entries(record).map(([name, value]) =>
    [element("dt", "", nameView(name)), element("dd", "", view(value, name))]));
}

// Whether `after` can be made from `before` by taking things out.
function isLeftOf(before, after) {
  if (typeof before === "string" && typeof after === "string") return before.startsWith(after);
  if (!isObject(before) || !isObject(after)) return before === after;
  if (!Array.isArray(after)) return Object.keys(after).every((name) => isLeftOf(before[name], after[name]));
  return Array.isArray(before) && survivors(before, after).filter((one) => one !== undefined).length === after.length;
}

// For each item of a list, what is left of it in `after`, or undefined.
function survivors(before, after) {
  let next = 0;
  return before.map((one) => (next < after.length && isLeftOf(one, after[next]) ? after[next++] : undefined));
}

// A record, with what a variant took from it struck out.
function takenView(before, after, pattern) {
  if (after === undefined) return element("del", "", valueView(before, pattern));
  if (!isLeftOf(before, after)) return [takenView(before, undefined, pattern), element("ins", "", valueView(after, pattern))];
  if (!isObject(before)) return textView(String(before), pattern, String(after).length);
  if (!Array.isArray(before)) return fieldsView(before, (inner, name) => takenView(inner, after[name], pattern));
  return element("ul", "", survivors(before, after).map((left, place) => element("li", "", takenView(before[place], left, pattern))));
}

// A long text starts folded, unless that could hide a match or what a variant took.
function folding(view) {
  const text = view.textContent;
  if (text.length <= FOLD_CHARACTERS && text.split("\n").length <= FOLD_LINES) return view;
  const box = element("div", "fold", view);
  const set = (isOpen) => {
    box.classList.toggle("folded", !isOpen);
    control.textContent = isOpen ? "Show less" : `Show all ${amount(text.length)} characters`;
    control.setAttribute("aria-expanded", isOpen);
  };
  const control = button("unfold", "", () => {
    set(box.classList.contains("folded"));
    if (box.classList.contains("folded")) control.scrollIntoView({ block: "nearest" });
  });
  set(Boolean(view.querySelector("mark, del")));
  return [box, control];
}
