// Labelling a pair at a time. No pair can be skipped, so whatever is saved is a random sample.

const { name, header, pairs } = JSON.parse(byId("sheet").textContent);
const KEYS = { ArrowLeft: "left", l: "left", t: "tie", ArrowRight: "right", r: "right", b: "back", Backspace: "back", n: "next", s: "save" };
const WINNERS = ["left", "tie", "right"];

// Labels are kept by the page's path, so that two raters' pages stay apart, and by each pair's
// texts, so that a page which is drawn again with more pairs still has them.
const storageKey = (pair) => `judgetape ${location.pathname} ${pair.key}`;
let canStore = true;
let isSaved = true;

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    canStore = false;
  }
}

const winners = pairs.map((pair) => stored((storage) => storage.getItem(storageKey(pair))));
const labelled = () => [...winners, null].findIndex((winner) => !winner);
const furthest = () => Math.min(labelled(), pairs.length - 1);
let at = furthest();

function show() {
  const views = ["Prompt", "Left", "Right"].map((title, part) =>
    element("div", "", element("h3", "", title), element("div", "source-text", valueView(pairs[at].texts[part] || "(empty)"))));
  byId("pair").replaceChildren(...views);
  byId("place").textContent = `Pair ${amount(at + 1)} of ${amount(pairs.length)} · ${amount(labelled())} labelled`;
  Object.assign(byId("progress"), { max: pairs.length, value: labelled() });
  for (const winner of WINNERS) byId(winner).setAttribute("aria-pressed", winners[at] === winner);
  byId("back").disabled = at === 0;
  byId("next").disabled = at === furthest();
  byId("notice").textContent = labelled() === pairs.length ? `Every pair is labelled. Save the sheet, ${name}.`
    : canStore ? "" : "This browser cannot keep your labels, so save the sheet before you leave.";
  scrollTo(0, 0);
}

function moveTo(place) {
  at = Math.max(0, Math.min(place, furthest()));
  show();
}

function choose(winner) {
  winners[at] = winner;
  isSaved = false;
  stored((storage) => storage.setItem(storageKey(pairs[at]), winner));
  moveTo(at + 1);
}

function save() {
  const text = header + pairs.map((pair, place) => `${pair.line}${winners[place] ?? ""}\n`).join("");
  // Without a byte-order mark, Excel garbles all but ASCII.
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  Object.assign(element("a"), { href: URL.createObjectURL(file), download: name }).click();
  isSaved = true;
}

for (const winner of WINNERS) byId(winner).addEventListener("click", () => choose(winner));
byId("back").addEventListener("click", () => moveTo(at - 1));
byId("next").addEventListener("click", () => moveTo(at + 1));
byId("save").addEventListener("click", save);
// If a clicked button kept the focus, scrolling with the space bar would label the next pair.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("keydown", (event) => {
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  // A key that is held down would label pairs that nobody has read.
  if (!action || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  byId(action).click();
});
addEventListener("beforeunload", (event) => {
  if (!canStore && !isSaved) event.preventDefault();
});
show();
