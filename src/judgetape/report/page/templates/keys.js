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
