// The address holds all that the explorer shows: #SECTION&filter=…&judge=…&dataset=…&search=…&case=J/D/ID

// A notebook's frame has no address of its own.
const IS_FRAMED = location.protocol === "about:";
const CONTROLS = ["filter", "judge", "dataset", "search"];

const caseAddress = (item) => `case=${keyOf(item.judge, item.dataset, item.id)}`;

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function readAddress() {
  const state = Object.fromEntries(CONTROLS.map((name) => [name, ""]));
  for (const part of location.hash.slice(1).split("&")) {
    const [, name, value] = part.match(/^([^=]*)(?:=(.*))?$/s);
    if (value === undefined) state.section = decoded(name);
    else if (name === "case") {
      // Someone who types an address may leave an id's own slashes as they are.
      const [judge, dataset = "", ...id] = value.split("/").map(decoded);
      state.case = { judge, dataset, id: id.join("/") };
    } else if (CONTROLS.includes(name)) state[name] = decoded(value);
  }
  return state;
}

function writeAddress(state, replaces = false) {
  const chosen = CONTROLS.filter((name) => state[name]).map((name) => `${name}=${keyOf(state[name].toWellFormed())}`);
  const parts = [state.section && keyOf(state.section), ...chosen, state.case && caseAddress(state.case)];
  const hash = `#${parts.filter(Boolean).join("&") || "explorer"}`;
  if (!IS_FRAMED && hash !== location.hash) history[replaces ? "replaceState" : "pushState"](null, "", hash);
  ownScrolling(state);
}

// Only one case is open on coming back, so the place that a browser remembers would be far off.
function ownScrolling(state) {
  if (!IS_FRAMED) history.scrollRestoration = state.case ? "manual" : "auto";
}

// The keyboard, and printing.

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select")) return;
  const heads = [...document.querySelectorAll(".case > summary")];
  const own = event.target.closest(".case");
  const place = heads.indexOf(own?.firstChild);
  const step = { j: 1, k: -1 }[event.key];
  if (event.key === "/") byId("search").select();
  else if (step) (heads[Math.max(0, place + step)] ?? byId("more")).focus();
  else if (event.key === "Escape" && own?.open) {
    own.firstChild.click();
    own.firstChild.focus();
  } else return;
  event.preventDefault();
});

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details.more:not([open])");
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
});
