// Every page works without this: it only adds keys, and starts a history at its latest runs.
for (const grid of document.querySelectorAll(".latest")) grid.scrollLeft = grid.scrollWidth;
for (const hint of document.querySelectorAll(".keys")) hint.hidden = false;

// A grid is one stop for Tab: the link that was last in focus. Arrows reach the others.
for (const grid of document.querySelectorAll(".grid")) {
  let stop = grid.querySelector("tbody a");
  for (const link of grid.querySelectorAll("a")) link.tabIndex = link === stop ? 0 : -1;
  grid.addEventListener("focusin", ({ target }) => {
    if (stop) stop.tabIndex = -1;
    (stop = target).tabIndex = 0;
  });
}

// The nearest link from a cell of a grid, in one direction.
function neighbour(cell, [down, right]) {
  const rows = cell.closest("table").rows;
  let [row, column] = [cell.parentElement.rowIndex, cell.cellIndex];
  while ((cell = rows[(row += down)]?.cells[(column += right)])) {
    const link = cell.querySelector("a");
    if (link) return link;
  }
}

function nextItem(from, step) {
  const links = [...document.querySelectorAll("[data-next]")].flatMap((item) => item.querySelector("a") ?? []);
  return links[Math.max(links.indexOf(from) + step, 0)];
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || target.matches("input, select")) return;
  const arrow = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
  const step = { n: 1, p: -1 }[key];
  const cell = target.closest(".grid :is(td, th)");
  const to = arrow && cell ? neighbour(cell, arrow) : step && nextItem(target, step);
  if (to) {
    to.focus();
    event.preventDefault();
  }
});

// Chromium keeps even a no-store page for Back, which would show it after a sign-out.
addEventListener("pageshow", (event) => {
  if (event.persisted && document.querySelector(".sign-out")) location.reload();
});
