// One case: its line in the list, and what opens under it.

const FIRST = { AB: "A first", BA: "B first" };
const MOST_EXCERPTS = 3;

function chip({ verdict, outcome, order, repeat }, gold) {
  let [kind, text] = ["invalid", outcome === "missing" ? "missing" : "invalid"];
  if (verdict && !gold) [kind, text] = ["plain", verdict];
  else if (verdict) [kind, text] = verdict === gold ? ["right", `${verdict} ✓`] : ["wrong", `${verdict} ✗`];
  const node = element("span", `chip ${kind}`, text);
  node.title = `${FIRST[order]}, repeat ${repeat}`;
  return node;
}

function callView(call, pattern) {
  const outcome = call.outcome !== "ok" && element("span", "chip invalid", call.outcome);
  const about = element("p", "about", element("b", "", call.stage), ` ${oneLine(call.about)} `, outcome);
  const body = call.given === undefined ? valueView(call.value === "" ? "(no text)" : call.value, pattern) : takenView(call.value, call.given, pattern);
  return element("div", "call", about, folding(element("div", "", body)));
}

function verdictView(judgment, gold) {
  const { verdict, shown, label, outcome } = judgment;
  if (!verdict) return element("p", "verdict", outcome === "missing" ? "Not judged " : `No verdict: ${outcome} `, chip(judgment, gold));
  const meaning = verdict !== "tie" ? `, which is answer ${verdict}` : label && label !== "tie" ? ", which is a tie" : "";
  return element("p", "verdict", "Said “", nameView(label || shown), `”${meaning} `, chip(judgment, gold));
}

function changeView(item, judgment, { base, swap, edits }) {
  // A swap reads the record of the other order.
  const before = repeatsOf(item, base).flat().find((one) => (one.order !== judgment.order) === swap && one.repeat === judgment.repeat);
  if (!before?.verdict || !judgment.verdict) return null;
  const isChanged = before.verdict !== judgment.verdict;
  return element("p", isChanged ? "change changed" : "change",
    `${isChanged ? "Changed" : "Unchanged"}: on the ${edits ? "whole" : "same"} record, `, nameView(base), " gave ", chip(before, item.gold));
}

function judgmentView(item, judgment, isRepeated, { variants, pattern }) {
  const { protocol, order, repeat } = judgment;
  const calls = callsOf(item).filter((call) => call.protocol === protocol && call.order === order && call.repeat === repeat);
  const title = order === "AB" ? "Answer A first" : "Answer B first, so the judge calls it “A”";
  const view = element("div", `judgment ${order}`,
    element("h5", "", isRepeated && `Repeat ${repeat} · `, title),
    calls.map((call) => callView(call, pattern)),
    verdictView(judgment, item.gold),
    variants.has(protocol) && changeView(item, judgment, variants.get(protocol)));
  view.dataset.protocol = protocol;
  return view;
}

function sourceViews({ comparison, gold }, pattern) {
  const views = sourcesOf(comparison.sources).map(([title, value]) => {
    const isAnswer = title.startsWith("Answer ");
    if (!isAnswer && !textsIn(value).some(Boolean)) return null;
    const flag = title === `Answer ${gold}` && element("span", "chip right", "gold label");
    const body = value === "" ? element("span", "none", "(empty)") : valueView(value, pattern);
    return element("div", isAnswer ? "answer" : "", element("h4", "", nameView(title), " ", flag),
      element("div", "source-text", folding(element("div", "", body))));
  });
  return element("div", "pair sources", views);
}

function linkControl(item) {
  const link = `${location.href.split("#")[0]}#${caseAddress(item)}`;
  const said = element("span", "");
  said.setAttribute("role", "status");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(link);
      said.replaceChildren("Copied.");
    } catch {
      // A browser may keep its clipboard from a page, such as one that came over plain HTTP.
      const field = Object.assign(element("input"), { value: link, readOnly: true, ariaLabel: "Link to this case" });
      said.replaceChildren(field);
      field.select();
    }
  };
  return element("p", "share", button("copy", "Copy link", copy), said);
}

function caseView(item, view) {
  return element("div", "case-body",
    !IS_FRAMED && linkControl(item),
    item.comparison.sources && sourceViews(item, view.pattern),
    view.textsLeftOut && !item.comparison.load && element("p", "caution", "This comparison's texts were left out, to keep the page small."),
    item.plan.members && element("p", "about", `A panel makes no call. Its verdict is the majority of ${item.plan.members.map(oneLine).join(", ")}.`),
    item.plan.protocols.map((name) => {
      const repeats = repeatsOf(item, name);
      const variant = view.variants.get(name);
      return [
        element("h4", "protocol", nameView(name), variant && element("small", "", oneLine(variant.about))),
        repeats.map((row) => element("div", "pair", row.map((one) => judgmentView(item, one, repeats.length > 1 || one.repeat > 1, view)))),
      ];
    }));
}

function excerptViews(item, pattern) {
  const matches = matchesIn(item, pattern);
  const more = matches.length - MOST_EXCERPTS;
  return matches.length > 0 && element("span", "excerpts",
    matches.slice(0, MOST_EXCERPTS).map((match) => element("span", "", element("small", "", oneLine(match.place)), excerptView(match))),
    more > 0 && element("small", "", `and ${amount(more)} more, marked in the case`));
}

function caseSummary(item, { pattern, textsLeftOut }) {
  // A match may run from the data set's name into the id.
  const spans = spansOf(item.comparison.path, pattern);
  const inId = spans.map((span) => span.map((place) => place - item.dataset.length - 1));
  const about = [
    nameView(item.dataset, spans), " · ", nameView(item.judge), item.plan.simulated && " (simulated)",
    item.gold ? ` · gold ${item.gold}` : " · no gold label",
    item.groups.map((group) => [" · ", nameView(group, spansOf(group, pattern))]), textsLeftOut && !item.comparison.load && " · texts left out",
  ];
  const verdicts = item.plan.protocols.map((name) => element("span", "", element("small", "", nameView(name)),
    repeatsOf(item, name).map((row, _, all) => element("span", "repeat",
      (all.length > 1 || row[0].repeat > 1) && element("small", "", `repeat ${row[0].repeat}`), row.map((one) => chip(one, item.gold))))));
  return element("summary", "",
    element("span", "name", element("b", "", nameView(item.id, inId)), element("small", "", about)),
    element("span", "verdicts", verdicts),
    pattern && excerptViews(item, pattern));
}
