// Keeps the form, the selected item and the address in step. The address holds the whole state.
const PAGE_SIZE = 25;
const form = document.querySelector("form");
const DEFAULT_FILTERS = {
  ...Object.fromEntries([...form.elements].filter((field) => field.name).map((field) => [field.name, ""])),
  a: content.models[0],
  b: content.models[1] ?? content.models[0],
};
let filters = DEFAULT_FILTERS;
let rows = [];
let selectedIndex = 0;
let renderedHash;

function createHash(row, selectedFilters) {
  const changed = Object.entries(selectedFilters).filter(([name, value]) => value !== DEFAULT_FILTERS[name]);
  const parameters = new URLSearchParams(changed);
  if (row) parameters.set("item", `${row.task.id}/${row.item.id}`);
  return `#${parameters}`;
}

// Lists the levels of the task's measures. A report can also link to a range of levels, which is added.
function listStratumOptions({ task: taskId, stratum }) {
  const tasks = content.tasks.filter((task) => !taskId || task.id === taskId);
  const measures = tasks.flatMap((task) => content.itemSets[task.itemSet].measures);
  const options = new Map([["", "All"]]);
  for (const [name, group] of Map.groupBy(measures, (measure) => measure.name)) {
    const labels = [...new Map(group.flatMap((measure) => measure.labels))].sort(([a], [b]) => a - b);
    for (const [level, label] of labels) options.set(`${name}:${level}:${level}`, `${group[0].title}: ${label}`);
  }
  const { name, firstLevel, lastLevel } = parseStratum(stratum);
  const [firstLabel, lastLabel] = [firstLevel, lastLevel].map((level) => options.get(`${name}:${level}:${level}`));
  if (!options.has(stratum) && firstLabel && lastLabel) {
    options.set(stratum, `${firstLabel} to ${lastLabel.slice(lastLabel.indexOf(": ") + 2)}`);
  }
  return [...options].map(([value, label]) => new Option(label, value));
}

// A value that a field does not offer, as in a link from another page, becomes its default.
function applyFilters(requestedFilters) {
  const values = { ...DEFAULT_FILTERS, ...requestedFilters };
  form.elements.stratum.replaceChildren(...listStratumOptions(values));
  for (const name of Object.keys(DEFAULT_FILTERS)) {
    const field = form.elements[name];
    if (field.value !== values[name]) field.value = values[name];
    if (field.selectedIndex < 0) field.value = DEFAULT_FILTERS[name];
  }
  filters = Object.fromEntries(new FormData(form));
  rows = selectRows(filters);
}

function showRow(index, notice = "") {
  selectedIndex = Math.max(Math.min(index, rows.length - 1), 0);
  const row = rows[selectedIndex];
  const count = (number) => number.toLocaleString("en");
  document.querySelector("[role=status]").textContent =
    notice + (row ? `Item ${count(selectedIndex + 1)} of ${count(rows.length)}` : "No item matches these filters.");
  document.querySelector("#previous").ariaDisabled = selectedIndex === 0;
  document.querySelector("#next").ariaDisabled = selectedIndex >= rows.length - 1;
  const permalink = row && createHash(row, { task: row.task.id });
  document.querySelector("article").replaceChildren(...(row ? renderRow(row, permalink) : []));
  const chat = document.querySelector(".chat");
  chat?.scrollTo(0, chat.scrollHeight); // the question is about its end
  showList();
  renderedHash = createHash(row, filters);
  history.replaceState(null, "", renderedHash);
}

function showList() {
  const list = document.querySelector("main nav ol");
  const hadFocus = list.contains(document.activeElement);
  const start = selectedIndex - (selectedIndex % PAGE_SIZE);
  const entries = rows.slice(start, start + PAGE_SIZE).map((row, offset) => {
    const marks = content.models.map((label, modelIndex) => {
      const outcome = getOutcome(row, modelIndex);
      return createHtml("span", { class: outcome, title: label }, OUTCOME_MARKS[outcome]);
    });
    const name = filters.task ? row.item.id : `${row.task.id.replace("mph_", "")} ${row.item.id}`;
    const link = createHtml("a", { href: createHash(row, filters) }, ...marks, ` ${name}`);
    link.ariaCurrent = start + offset === selectedIndex ? "true" : null;
    return createHtml("li", {}, link);
  });
  list.replaceChildren(...entries);
  if (hadFocus) list.querySelector("[aria-current]")?.focus({ preventScroll: true });
}

function scrollToItem() {
  const pagerHeight = document.querySelector("#pager").offsetHeight;
  const top = document.querySelector("main").getBoundingClientRect().top;
  if (top < pagerHeight) scrollBy(0, top - pagerHeight);
}

function showAddress() {
  if (location.hash === renderedHash) return;
  const { item: itemPath, ...requestedFilters } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  applyFilters(requestedFilters);
  const index = itemPath ? rows.findIndex((row) => `${row.task.id}/${row.item.id}` === itemPath) : 0;
  showRow(index, index < 0 ? `${itemPath} is not among these items. ` : "");
  scrollToItem();
}

function changeFilters(requestedFilters) {
  applyFilters(requestedFilters);
  showRow(0);
}

function moveSelection(step) {
  showRow(selectedIndex + step);
  scrollToItem();
}

const KEY_ACTIONS = { j: () => moveSelection(1), k: () => moveSelection(-1), "/": () => form.elements.search.focus() };
const BUTTON_ACTIONS = {
  next: KEY_ACTIONS.j,
  previous: KEY_ACTIONS.k,
  clear: () => changeFilters({}),
  mistakes: () => changeFilters({ ...filters, aOutcome: "wrong", order: "confidence" }),
};
for (const [id, action] of Object.entries(BUTTON_ACTIONS)) document.getElementById(id).addEventListener("click", action);
addEventListener("keydown", (event) => {
  const action = KEY_ACTIONS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  event.preventDefault();
  action();
});
form.addEventListener("input", () => changeFilters(Object.fromEntries(new FormData(form))));
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", showAddress);
showAddress();
