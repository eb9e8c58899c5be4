// The cases and their texts, as cases.py and texts.py packed them.

const keyOf = (...parts) => parts.map((part) => encodeURIComponent(part)).join("/");

async function unpacked(holder) {
  const binary = atob(holder.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate-raw"));
  const lines = (await new Response(stream).text()).split("\n");
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

async function loadStore() {
  const [index, packed] = await unpacked(byId("explorer-data"));
  const holders = document.querySelectorAll("script.texts");
  const comparisons = new Map();
  const judges = new Map(Object.entries(index.judges));
  const cases = index.cases.map(([judge, dataset, id, gold, filters, judgments, groups]) => {
    const name = keyOf(dataset, id);
    if (!comparisons.has(name)) comparisons.set(name, { path: `${dataset}/${id}`, judged: new Map() });
    return { judge, dataset, id, gold, filters, judgments, groups, comparison: comparisons.get(name), plan: judges.get(judge) };
  });
  const packs = packed.map((names, place) => {
    let loading;
    const load = () => (loading ??= unpacked(holders[place]).then((lines) => lines.forEach(keep)));
    for (const name of names) comparisons.get(keyOf(...name)).load = load;
    return load;
  });

  function keep([dataset, id, sources, judgments]) {
    const comparison = comparisons.get(keyOf(dataset, id));
    comparison.sources = sources;
    for (const [judge, protocol, order, repeat, calls] of judgments) {
      if (!comparison.judged.has(judge)) comparison.judged.set(judge, []);
      for (const [stage, about, outcome, value, given] of calls) {
        comparison.judged.get(judge).push({ protocol, order, repeat, stage, about, outcome, value, given });
      }
    }
  }

  return {
    cases,
    judges: [...judges.keys()],
    datasets: [...new Set(cases.map((item) => item.dataset))].sort(),
    filters: index.filters,
    variants: new Map(Object.entries(index.variants)),
    textsLeftOut: Boolean(byId("left-out")),
    loadTexts: async () => { for (const load of packs) await load(); },
    find: (judge, dataset, id) => cases.find((item) => item.id === id && item.judge === judge && item.dataset === dataset),
  };
}

const callsOf = (item) => item.comparison.judged.get(item.judge) ?? [];

// A row for each repeat, with a judgment for each order. One that the table lacks is marked missing.
function repeatsOf(item, protocol) {
  const own = item.judgments.filter((row) => row[0] === protocol);
  const repeats = [...new Set(own.map((row) => row[2]))].sort((one, other) => one - other);
  return (repeats.length ? repeats : [1]).map((repeat) => item.plan.orders.map((order) => {
    const [, , , shown, verdict, outcome = "missing", label] = own.find((row) => row[1] === order && row[2] === repeat) ?? [];
    return { protocol, order, repeat, shown, verdict, outcome, label };
  }));
}

// Each text of a comparison beside its title, in the order in which a case shows them.
function sourcesOf({ context, A, B, inputs, rationale, metadata }) {
  return [
    ["Context", context], ...Object.entries(inputs ?? {}).map(([name, text]) => [`Input: ${name}`, text]),
    ["Answer A", A], ["Answer B", B], ["Rationale of the gold label", rationale], ["Metadata", metadata],
  ];
}
