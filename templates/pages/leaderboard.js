const form = document.querySelector("form");
const tables = [...document.querySelectorAll("table")];
const STORAGE_KEY = `mph-leaderboard ${new URL(".", location).pathname}`; // the same for / and /index.html
const sortings = {}; // by the table's index: its column and direction

function applyFilters() {
  const { model, task, chat } = form.elements;
  const query = model.value.trim().toLowerCase();
  const isFiltered = Boolean(query || task.value || chat.value);
  for (const row of document.querySelectorAll("[data-model]")) {
    const rowTask = row.closest("[data-task]").dataset.task;
    row.hidden = Boolean(
      !row.dataset.model.toLowerCase().includes(query) ||
        (chat.value && row.dataset.chat !== chat.value) ||
        (task.value && rowTask !== task.value),
    );
  }
  const hasModel = (part) => part.querySelector("[data-model]:not([hidden])");
  for (const part of document.querySelectorAll(".board, .boards")) {
    part.hidden = isFiltered && !hasModel(part);
    if (task.value && !part.hidden) part.open = true;
  }
  document.querySelector("#nothing").hidden = !isFiltered || Boolean(hasModel(document));
}

function clearFilters() {
  form.reset();
  applyFilters();
}

function sortTable(table, column, direction) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, index) => (header.ariaSort = index === column ? direction : null));
  const sign = direction === "ascending" ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[column]);
    const emptyLast = !a.textContent - !b.textContent;
    if (emptyLast || !a.textContent) return emptyLast;
    return sign * (a.dataset.value ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent));
  });
  table.tBodies[0].append(...rows);
  sortings[tables.indexOf(table)] = [column, direction];
}

// A first click puts the best first, and a second reverses the order.
function sortByHeader(header) {
  const reversed = { ascending: "descending", descending: "ascending" }[header.ariaSort];
  sortTable(header.closest("table"), header.cellIndex, reversed ?? header.dataset.best);
}

function saveState() {
  const open = [...document.querySelectorAll("details[open]")].map((part) => part.id);
  const filters = Object.fromEntries(new FormData(form));
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ filters, sortings, open, tables: tables.length }));
}

function restoreState() {
  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (stored?.tables === tables.length) {
    for (const [name, value] of Object.entries(stored.filters)) form.elements[name].value = value;
    for (const [index, sorting] of Object.entries(stored.sortings)) sortTable(tables[index], ...sorting);
    for (const id of stored.open) document.getElementById(id)?.setAttribute("open", "");
  }
  applyFilters();
}

form.addEventListener("input", () => {
  applyFilters();
  // Otherwise a reload would follow the link again, and clear the filters that hide its target.
  history.replaceState(null, "", location.pathname + location.search);
});
form.addEventListener("submit", (event) => event.preventDefault());
document.querySelector("#nothing button").addEventListener("click", () => clearFilters());
for (const header of document.querySelectorAll("thead th")) header.addEventListener("click", () => sortByHeader(header));
addEventListener("pagehide", saveState);
restoreState();

// A link to a table that the filters hide clears them.
function revealTarget(hash) {
  if (document.getElementById(hash.slice(1))?.closest("[hidden]")) clearFilters();
}
revealTarget(location.hash);
addEventListener("click", (event) => revealTarget(event.target.closest("a[href^='#']")?.hash ?? ""));
