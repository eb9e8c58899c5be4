// A search is one regular expression, which both finds the cases and marks the matches in them.

const QUOTES = "'\"`´‘’‚‛“”„‟′″‹›«»ʼ＇＂「」『』";
const SAME_LETTERS = { i: "[iİı]", "i̇": "(?:[iİ]\\u0307?)", ı: "[iİı]", ß: "(?:ss|ß)", ss: "(?:ss|ß)" };
const LONGEST_QUERY = 500;

function patternOf(query) {
  const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const pieces = query.trim().slice(0, LONGEST_QUERY).toLowerCase().normalize().match(/\s+|ss|\P{M}\p{M}*|\p{M}+/gu);
  const source = pieces?.map((piece) => {
    if (!piece.trim()) return "\\s+";
    if (QUOTES.includes(piece)) return `[${QUOTES}]`;
    const apart = piece.normalize("NFD");
    return SAME_LETTERS[piece] ?? (apart === piece ? escaped(piece) : `(?:${escaped(piece)}|${escaped(apart)})`);
  });
  return source ? new RegExp(source.join(""), "giu") : null;
}

// The texts within a value, without the names of its fields, which every record shares.
function textsIn(value, found = []) {
  if (value === null || value === undefined) return found;
  if (typeof value !== "object") found.push(String(value));
  else for (const inner of Object.values(value)) textsIn(inner, found);
  return found;
}

function holds(item, pattern) {
  const { comparison } = item;
  if ([comparison.path, ...item.groups].some((name) => name.search(pattern) >= 0)) return true;
  if (!comparison.sources) return false;
  // No match runs across the separator, since it is neither space nor a quote.
  comparison.text ??= textsIn(comparison.sources).join("\0");
  item.text ??= textsIn(callsOf(item).map((call) => call.value)).join("\0");
  if (comparison.searched !== pattern) {
    comparison.searched = pattern;
    comparison.isFound = comparison.text.search(pattern) >= 0;
  }
  return comparison.isFound || item.text.search(pattern) >= 0;
}

// Every match in a case's texts: where it is, the text that holds it, and its span there.
function matchesIn(item, pattern) {
  const places = [
    ...(item.comparison.sources ? sourcesOf(item.comparison.sources) : []),
    ...callsOf(item).map((call) => [`${call.protocol} · ${call.stage}`, call.value]),
  ];
  return places.flatMap(([place, value]) => textsIn(value).flatMap((text) =>
    spansOf(text, pattern).map(([start, end]) => ({ place, text, start, end }))));
}

function spansOf(text, pattern) {
  return pattern ? Array.from(text.matchAll(pattern), (found) => [found.index, found.index + found[0].length]) : [];
}
