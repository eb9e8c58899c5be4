// The list of cases, kept in step with the controls and the address.

const PAGE = 12;
const MOST_PRINTED = 500;
const LEFT_OUT = "Texts left out";

function explore(store) {
  const list = byId("cases");
  const rows = new Map();
  const offered = { filter: [...store.filters, ...(store.textsLeftOut ? [LEFT_OUT] : [])], judge: store.judges, dataset: store.datasets };
  let state, view, matching = [], listed = 0, listedFor, lastTurn = 0, isTyping = false;

  function caseRow(item) {
    const row = element("details", "case", caseSummary(item, view));
    const shownBy = view;
    let filling;
    row.fill = () => (filling ??= Promise.resolve(item.comparison.load?.()).then(() => row.append(caseView(item, shownBy))));
    row.addEventListener("toggle", row.fill);
    // Only the reader's own click or key makes a step in the history.
    row.firstChild.addEventListener("click", () => {
      const open = row.open ? [...rows].findLast(([other, { open }]) => open && other !== item)?.[0] : item;
      state = { ...state, section: "", case: open };
      isTyping = false;
      writeAddress(state);
      // The browser opens the row only after this handler.
      if (!row.open) row.fill().then(() => setTimeout(() => showAskedFor(row)));
    });
    rows.set(item, row);
    return row;
  }

  // Scroll to the first match of the search in an open case, or else to the verdict that changed.
  function showAskedFor(row) {
    const judgments = [...row.querySelectorAll(".judgment")].filter((one) => state.filter === `Changed by ${one.dataset.protocol}`);
    const asked = row.querySelector(".case-body mark") ?? judgments.map((one) => one.querySelector(".changed")).find(Boolean) ?? judgments[0];
    if (asked?.getBoundingClientRect().bottom > innerHeight) asked.scrollIntoView({ block: "center" });
  }

  function showMore() {
    const added = matching.slice(listed, (listed += PAGE)).filter((item) => !rows.has(item)).map(caseRow);
    list.append(...added);
    byId("more").hidden = listed >= matching.length;
    byId("more").textContent = `Show more (${amount(Math.max(0, matching.length - listed))} left)`;
    byId("unlisted").textContent = listed < matching.length ? `Only the first ${amount(listed)} of these ${amount(matching.length)} cases are printed.` : "";
    return added;
  }

  function showList() {
    const place = store.filters.indexOf(state.filter);
    view = { ...store, pattern: patternOf(state.search) };
    matching = store.cases.filter((item) =>
      (!state.filter || (place < 0 ? !item.comparison.load : item.filters.includes(place))) &&
      (!state.judge || item.judge === state.judge) &&
      (!state.dataset || item.dataset === state.dataset) &&
      (!view.pattern || holds(item, view.pattern)));
    const isPart = matching.length < store.cases.length;
    byId("count").textContent = counted(matching.length, "case") + (isPart ? `, of ${amount(store.cases.length)} in all.` : ".");
    byId("chosen").textContent = CONTROLS.filter((name) => state[name]).map((name) => `${name}: ${oneLine(state[name])}`).join(" · ");
    list.replaceChildren();
    rows.clear();
    listed = 0;
    showMore();
  }

  // Make the controls, the list and the open case agree with `wanted`. It gives that case's row.
  async function show(wanted) {
    const turn = ++lastTurn;
    const unknown = Object.keys(offered).filter((name) => wanted[name] && !offered[name].includes(wanted[name]));
    const lacking = unknown.map((name) => `${name} “${oneLine(wanted[name])}”`);
    state = { ...wanted, ...Object.fromEntries(unknown.map((name) => [name, ""])) };
    const { judge, dataset, id } = state.case ?? {};
    const item = state.case && store.find(judge, dataset, id);
    if (state.case && !item) lacking.push(`case “${oneLine(`${judge}/${dataset}/${id}`)}”`);
    state.case = item;
    byId("unknown").textContent = lacking.length ? `The address names what this page does not have: ${lacking.join(", ")}.` : "";
    for (const name of CONTROLS) if (byId(name).value !== state[name]) byId(name).value = state[name];
    list.ariaBusy = true;
    if (state.search.trim()) await store.loadTexts();
    if (turn !== lastTurn) return null;
    const chosen = JSON.stringify(CONTROLS.map((name) => state[name]));
    if (chosen !== listedFor) showList();
    listedFor = chosen;
    // A case from far down the list, or from outside it, stands at its head.
    if (item && !rows.has(item)) list.prepend(caseRow(item));
    for (const [other, row] of rows) row.open = other === item;
    await rows.get(item)?.fill();
    list.ariaBusy = false;
    return rows.get(item);
  }

  async function followAddress() {
    isTyping = false;
    const wanted = readAddress();
    ownScrolling(wanted);
    const row = await show(wanted);
    const isExploring = wanted.case || CONTROLS.some((name) => wanted[name]);
    const section = wanted.section ? document.querySelector(`section[id="${CSS.escape(wanted.section)}"]`) : null;
    (section ?? row ?? (isExploring ? byId("explorer") : null))?.scrollIntoView();
    if (section || !row) return;
    row.firstChild.focus({ preventScroll: true });
    showAskedFor(row);
  }

  for (const [name, values] of Object.entries(offered)) {
    for (const value of values) byId(name).append(new Option(oneLine(value), value));
  }
  document.querySelector(".controls").addEventListener("input", ({ target }) => {
    const wanted = Object.fromEntries(CONTROLS.map((name) => [name, byId(name).value]));
    // A search is one step in the history, however many keys it takes.
    writeAddress(wanted, isTyping && target.id === "search");
    isTyping = target.id === "search";
    show(wanted);
  });
  byId("search").addEventListener("change", () => (isTyping = false));
  byId("more").addEventListener("click", () => showMore()[0]?.firstChild.focus({ preventScroll: true }));
  // A link to a section keeps the explorer as it is.
  for (const link of document.querySelectorAll("a[href^='#']")) {
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      state = { ...state, section: link.getAttribute("href").slice(1) };
      isTyping = false;
      writeAddress(state);
      byId(state.section).scrollIntoView();
      byId(state.section).focus({ preventScroll: true });
    });
  }
  // A list that the reader has narrowed down is printed whole.
  addEventListener("beforeprint", () => {
    while (matching.length < store.cases.length && listed < Math.min(matching.length, MOST_PRINTED)) showMore();
  });
  addEventListener("popstate", followAddress);
  // The texts are unpacked while the reader is with the findings, so that a search need not wait.
  followAddress().then(() => setTimeout(store.loadTexts));
}

loadStore().then(explore, (error) => {
  byId("count").textContent = `The cases cannot be read: the file is damaged, or the browser is too old (${error.message}).`;
});
