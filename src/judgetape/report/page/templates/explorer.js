"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("explorer-data").textContent);
const PAGE = 12;
let matching = [];

// Strings become text nodes, so nothing from the data or a model is ever read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

function byProtocol(item) {
  return data.protocols
    .map((name) => [name, item.judgments.filter((judgment) => judgment.protocol === name)])
    .filter(([, judgments]) => judgments.length);
}

function chip(judgment, gold) {
  if (!judgment.verdict) return element("span", "chip invalid", "invalid");
  const isRight = judgment.verdict === gold;
  const text = `${judgment.verdict} ${isRight ? "✓" : "✗"}`;
  return element("span", isRight ? "chip right" : "chip wrong", text);
}

function fields(value) {
  if (Array.isArray(value)) return element("ul", "", value.map((one) => element("li", "", fields(one))));
  if (value === null || typeof value !== "object") return String(value);
  const entries = Object.entries(value);
  return element("dl", "", entries.flatMap(([name, one]) => [element("dt", "", name), element("dd", "", fields(one))]));
}

function reply(call) {
  try {
    if (call.outcome === "ok") return fields(JSON.parse(call.text));
  } catch {
    // A reply with prose around its JSON is shown as it came.
  }
  return call.text || "(no text)";
}

function callView(call) {
  const outcome = call.outcome !== "ok" && element("span", "chip invalid", call.outcome);
  const about = element("p", "about", element("b", "", call.stage), ` ${call.about} `, outcome);
  return element("div", "call", about, element("div", "text", reply(call)));
}

function judgmentView(judgment, gold) {
  const repeat = judgment.repeat > 1 ? `, repeat ${judgment.repeat}` : "";
  const order = judgment.order === "AB" ? "Answer A first" : "Answer B first, so the judge calls it “A”";
  const meaning = judgment.verdict === "tie" ? "" : `, which is answer ${judgment.verdict}`;
  const said = judgment.verdict ? `Said “${judgment.shown}”${meaning} ` : `No verdict: ${judgment.outcome} `;
  return element("div", `judgment ${judgment.order}`,
    element("h5", "", order + repeat),
    judgment.calls.map(callView),
    element("p", "verdict", said, chip(judgment, gold)));
}

function sourceView(title, text, flag) {
  const heading = element("h4", "", `${title} `, flag && element("span", "chip right", flag));
  return text && element("div", "", heading, element("div", "text source-text", text));
}

function caseView(item) {
  const { sources, gold } = item;
  const answer = (name) => sourceView(`Answer ${name}`, sources[name] || "(empty)", name === gold && "gold label");
  return element("div", "case-body",
    sources && [
      sourceView("Context", sources.context),
      element("div", "pair", answer("A"), answer("B")),
      sourceView("Rationale of the gold label", sources.rationale),
    ],
    byProtocol(item).flatMap(([name, judgments]) => [
      element("h4", "protocol", name),
      element("div", "pair", judgments.map((judgment) => judgmentView(judgment, gold))),
    ]));
}

function caseRow(item) {
  const about = `${item.dataset} · ${item.judge}${item.simulated ? " (simulated)" : ""} · gold ${item.gold}`;
  const verdicts = byProtocol(item).map(([name, judgments]) =>
    element("span", "", element("small", "", name), judgments.map((one) => chip(one, item.gold))));
  const summary = element("summary", "",
    element("span", "name", element("b", "", item.id), element("small", "", about)),
    element("span", "verdicts", verdicts));
  const row = element("details", "case", summary);
  row.addEventListener("toggle", () => row.append(caseView(item)), { once: true });
  return row;
}

function showMore() {
  const shown = byId("cases").children.length;
  byId("cases").append(...matching.slice(shown, shown + PAGE).map(caseRow));
  byId("more").hidden = shown + PAGE >= matching.length;
}

function update() {
  const [filter, judge, dataset] = ["filter", "judge", "dataset"].map((id) => byId(id).value);
  const search = byId("search").value.trim().toLowerCase();
  const texts = (item) => [item.id, ...Object.values(item.sources ?? {})];
  matching = data.cases.filter((item) =>
    (!filter || item.filters.includes(Number(filter))) &&
    (!judge || item.judge === judge) &&
    (!dataset || item.dataset === dataset) &&
    (!search || texts(item).some((text) => text.toLowerCase().includes(search))));
  const total = filter ? data.filters[filter].total : data.total;
  const isPart = !judge && !dataset && !search && total > matching.length;
  byId("count").textContent =
    `${matching.length.toLocaleString("en")} ${matching.length === 1 ? "case" : "cases"} on this page` +
    (isPart ? `, of ${total.toLocaleString("en")} in all.` : ".") +
    " Verdicts name the answer, with A shown first and then with B shown first.";
  byId("cases").replaceChildren();
  showMore();
}

document.querySelector(".controls").addEventListener("input", update);
byId("more").addEventListener("click", showMore);
update();

// In a notebook's frame, a link to a section would load the notebook's own address.
if (location.protocol === "about:") {
  for (const link of document.querySelectorAll("a[href^='#']")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      byId(link.getAttribute("href").slice(1)).scrollIntoView();
    });
  }
}
