// Every value is stored twice: in localStorage, which tabs share, and in the tab's history.state.
// history.state survives a reload, after which a page at a file: URL may find localStorage empty.
// Raters' browsers hold data under these keys, so they must not change.

const getHistoryKey = (name) => `${study.pageId}-${name}`;
const getLocalStorageKey = (name) => `mph-${study.pageId}-${name}`;

function readLocalStorage(name) {
  try {
    return JSON.parse(localStorage.getItem(getLocalStorageKey(name)));
  } catch {
    return null;
  }
}

const readHistoryState = (name) => history.state?.[getHistoryKey(name)];
const readValue = (name) => readHistoryState(name) ?? readLocalStorage(name);
const STORE_READERS = [readHistoryState, readLocalStorage];

function writeValues(valuesByName) {
  const pairs = Object.entries(valuesByName);
  try {
    for (const [name, value] of pairs) localStorage.setItem(getLocalStorageKey(name), JSON.stringify(value));
  } catch {
    document.querySelector("#storage-warning").hidden = false;
  }
  const state = Object.fromEntries(pairs.map(([name, value]) => [getHistoryKey(name), value]));
  history.replaceState({ ...history.state, ...state }, "");
}

// Returns the names of the values in both stores.
function listValueNames() {
  const stripPrefix = (store, prefix) =>
    Object.keys(store).filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
  const historyNames = stripPrefix(history.state ?? {}, getHistoryKey(""));
  try {
    return [...historyNames, ...stripPrefix(localStorage, getLocalStorageKey(""))];
  } catch {
    return historyNames;
  }
}

// Two names must be equal here if and only if they are equal under `normalize_rater_name` in raters.py.
// The round trip through upper case emulates Python's `casefold`, which leaves the dotless i (U+0131) alone.
function normalizeRaterName(name) {
  const foldCase = (character) => character.toLowerCase().toUpperCase().toLowerCase();
  return name.normalize("NFKC").replace(/[^\u0131]/gu, foldCase).trim().replace(/\s+/g, " ");
}

// A key holds the name as it was typed. Returns every stored spelling of `rater`, with `rater` itself last.
function listRaterSpellings(rater) {
  const storedRaters = listValueNames().flatMap((name) => name.match(/^answers-(.*)/s)?.[1] ?? []);
  const isOtherSpelling = (name) => name !== rater && normalizeRaterName(name) === normalizeRaterName(rater);
  return [...new Set(storedRaters.filter(isOtherSpelling).sort()), rater];
}

// Returns the choices of `rater` and their timestamps, both by entry index and criterion.
// Where two stores or two spellings differ, the choice with the later timestamp wins.
function loadAnswers(rater) {
  const answers = {};
  const timestamps = {};
  const records = listRaterSpellings(rater).flatMap((spelling) =>
    STORE_READERS.map((readStore) => [readStore(`answers-${spelling}`) ?? {}, readStore(`times-${spelling}`) ?? {}]));
  for (const [storedAnswers, storedTimestamps] of records) {
    for (const [entryIndex, choices] of Object.entries(storedAnswers)) {
      for (const [criterion, choice] of Object.entries(choices)) {
        const timestamp = storedTimestamps[entryIndex]?.[criterion] ?? 0;
        if (timestamp < (timestamps[entryIndex]?.[criterion] ?? 0)) continue;
        (answers[entryIndex] ??= {})[criterion] = choice;
        (timestamps[entryIndex] ??= {})[criterion] = timestamp;
      }
    }
  }
  return { answers, timestamps };
}

function storeAnswer(rater, entryIndex, criterion, choice) {
  const { answers, timestamps } = loadAnswers(rater);
  const previousTimestamp = timestamps[entryIndex]?.[criterion] ?? 0;
  (answers[entryIndex] ??= {})[criterion] = choice;
  // A correction gets a later timestamp even if the clock has been set back.
  (timestamps[entryIndex] ??= {})[criterion] = Math.max(Date.now(), previousTimestamp + 1);
  writeValues({ [`answers-${rater}`]: answers, [`times-${rater}`]: timestamps });
}

// Returns the time of a new save in milliseconds. It is at least a second after the previous save's,
// even if the clock has been set back, so that each file has a distinct name and the newest one holds.
function recordSaveTime() {
  const previousTime = Math.max(...STORE_READERS.map((readStore) => readStore("saved") ?? 0));
  const saveTime = Math.max(Date.now(), previousTime + 1000);
  writeValues({ saved: saveTime });
  return saveTime;
}
