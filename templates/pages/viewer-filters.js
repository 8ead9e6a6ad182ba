// Selects the rows that match the filters. A row is one item of one task.
const content = JSON.parse(document.querySelector("#content").textContent);
const turns = content.turns.map(([speaker, addressee, isInferred, text]) => ({ speaker, addressee, isInferred, text }));
const allRows = content.tasks.flatMap((task) => {
  const itemSet = content.itemSets[task.itemSet];
  return itemSet.items
    .map((item, index) => ({ task, itemSet, item, index }))
    .filter(({ index }) => task.answers.some((answers) => answers?.[index]));
});

const getAnswer = (row, modelIndex) => row.task.answers[modelIndex]?.[row.index];
const listTurns = (item) => item.turns.flatMap(([start, stop]) => turns.slice(start, stop));
const formatTurn = (turn) => `${turn.speaker}${turn.isInferred ? "" : ` to ${turn.addressee}`}: ${turn.text}`;
const normalizeText = (text) => text.normalize("NFKC").toLowerCase();

// Returns "right", "wrong", or "" if the answer counts as neither. An answer without a pick counts as wrong.
function getOutcome(row, modelIndex) {
  const pick = getAnswer(row, modelIndex)?.pick;
  if (pick === undefined) return "";
  return pick === row.item.gold ? "right" : "wrong";
}

// Returns the probability of the model's pick, or -1 for an answer without probabilities.
function getConfidence(row, modelIndex) {
  return Math.max(-1, ...(getAnswer(row, modelIndex)?.probabilities ?? []));
}

function matchesOutcome(row, modelIndex, outcome) {
  if (outcome === "none") return getAnswer(row, modelIndex)?.pick === null;
  return !outcome || getOutcome(row, modelIndex) === outcome;
}

// A stratum is written as MEASURE:FIRST_LEVEL:LAST_LEVEL.
function parseStratum(text) {
  const [name, firstLevel, lastLevel] = text.split(":");
  return { name, firstLevel: Number(firstLevel), lastLevel: Number(lastLevel) };
}

function matchesStratum(row, { name, firstLevel, lastLevel }) {
  const level = row.itemSet.measures.find((measure) => measure.name === name)?.levels[row.index];
  return level >= firstLevel && level <= lastLevel;
}

let searchableTurns;

function createSearchFilter(query) {
  searchableTurns ??= turns.map((turn) => normalizeText(formatTurn(turn)));
  // The number of matching turns before each index, so that a range of turns takes one subtraction.
  const matchCounts = [0];
  for (const text of searchableTurns) matchCounts.push(matchCounts.at(-1) + text.includes(query));
  return (row) => {
    if (row.item.turns.some(([start, stop]) => matchCounts[stop] > matchCounts[start])) return true;
    const replies = row.task.answers.flatMap((answers) => answers?.[row.index]?.replies ?? []);
    const { id, question, candidates } = row.item;
    return [id, question, ...candidates, ...replies].some((text) => normalizeText(text).includes(query));
  };
}

function selectRows(filters) {
  const [modelA, modelB] = [filters.a, filters.b].map((label) => content.models.indexOf(label));
  const stratum = filters.stratum && parseStratum(filters.stratum);
  const minConfidence = filters.confidence / 100;
  const query = normalizeText(filters.search.trim());
  let rows = allRows.filter(
    (row) =>
      (!filters.task || row.task.id === filters.task) &&
      (!stratum || matchesStratum(row, stratum)) &&
      matchesOutcome(row, modelA, filters.aOutcome) &&
      matchesOutcome(row, modelB, filters.bOutcome) &&
      (!minConfidence || getConfidence(row, modelA) >= minConfidence),
  );
  if (query) rows = rows.filter(createSearchFilter(query));
  if (filters.order) rows.sort((first, second) => getConfidence(second, modelA) - getConfidence(first, modelA));
  return rows;
}
