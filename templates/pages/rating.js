const $ = (selector) => document.querySelector(selector);
const DOUBLE_TAP_MS = 400;
const entryCount = study.entries.length;
let raterName = "";
let currentEntryIndex = 0;
let currentQuestionIndex = 0;
let pointerTimeoutId;

const getAnswers = () => loadAnswers(raterName).answers;

// Returns a question index, or -1 if `choices` answers every question.
const findUnansweredQuestion = (choices = {}) => study.questions.findIndex(([criterion]) => !(criterion in choices));

const listIncompleteEntries = (answers = getAnswers()) =>
  [...study.entries.keys()].filter((index) => findUnansweredQuestion(answers[index]) >= 0);

// After the last entry comes the first skipped one. Returns undefined if there is none.
function findNextEntry(incompleteIndices) {
  if (currentEntryIndex < entryCount - 1) return currentEntryIndex + 1;
  return incompleteIndices.find((index) => index < currentEntryIndex);
}

// A string in `children` becomes a text node, and is never parsed as HTML.
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createChoiceButton(questionIndex, label, choice) {
  // The second click of a double click is ignored: another button may have moved under the pointer.
  const onclick = (event) => {
    if (event.detail <= 1) answerQuestion(questionIndex, choice);
  };
  return createElement("button", { onclick }, createElement("kbd", {}, choice + 1), label);
}

// They are created once, so that a button keeps the focus when it is pressed.
const fieldsets = study.questions.map(([, text], questionIndex) => {
  const buttons = study.choices.map((label, choice) => createChoiceButton(questionIndex, label, choice));
  return createElement("fieldset", { tabIndex: -1 },
    createElement("legend", {}, text), createElement("div", { className: "choices" }, ...buttons));
});

// Some phones report a double tap as two single clicks, so the questions ignore taps just after they move.
function suspendPointerEvents() {
  $("#questions").style.pointerEvents = "none";
  clearTimeout(pointerTimeoutId);
  pointerTimeoutId = setTimeout(() => ($("#questions").style.pointerEvents = ""), DOUBLE_TAP_MS);
}

function setCurrentQuestion(questionIndex) {
  currentQuestionIndex = questionIndex;
  fieldsets.forEach((fieldset, index) => fieldset.classList.toggle("current", index === questionIndex));
}

function scrollToCurrentQuestion() {
  const fieldset = fieldsets[currentQuestionIndex];
  const previousTop = fieldset.getBoundingClientRect().top;
  fieldset.scrollIntoView({ block: "nearest" });
  if (fieldset.getBoundingClientRect().top !== previousTop) suspendPointerEvents();
}

// `questionIndex` wraps around at both ends.
function focusQuestion(questionIndex) {
  setCurrentQuestion((questionIndex + fieldsets.length) % fieldsets.length);
  fieldsets[currentQuestionIndex].focus({ preventScroll: true });
  scrollToCurrentQuestion();
}

function renderChat() {
  const { turns, replies } = study.entries[currentEntryIndex];
  $("#position").textContent = `Chat ${currentEntryIndex + 1} of ${entryCount}`;
  $("#turns").replaceChildren(...turns.map(([speaker, text]) =>
    createElement("p", { className: speaker === study.nextSpeaker ? "next-speaker" : "" },
      createElement("b", {}, speaker), createElement("bdi", {}, text))));
  $("#replies").replaceChildren(...replies.map((text, side) => {
    const heading = replies.length > 1 ? createElement("b", {}, study.choices[side]) : "";
    return createElement("div", {}, heading, createElement("p", { dir: "auto" }, text));
  }));
  $("#reply-pane").scrollTop = 0;
  for (const pane of [$("#chat-pane"), $("#transcript")]) pane.scrollTop = pane.scrollHeight;
  $("#turns").lastChild?.scrollIntoView({ block: "nearest" });
}

function renderAnswers() {
  const answers = getAnswers();
  study.questions.forEach(([criterion], questionIndex) => {
    fieldsets[questionIndex].querySelectorAll("button").forEach((button, choice) =>
      button.setAttribute("aria-pressed", answers[currentEntryIndex]?.[criterion] === choice));
  });
  const incompleteIndices = listIncompleteEntries(answers);
  const isFinished = incompleteIndices.length === 0;
  if (isFinished) {
    $("#status").textContent = `All done, ${raterName}. Save your ratings.`;
  } else {
    const hint = createElement("span", { id: "hint" }, " Number keys answer the marked question, and ↑ and ↓ move the mark.");
    $("#status").replaceChildren(`${raterName}: ${entryCount - incompleteIndices.length} of ${entryCount} done.`, hint);
  }
  $("#back").disabled = currentEntryIndex === 0;
  $("#next").disabled = findNextEntry(incompleteIndices) === undefined;
  $("#next").classList.toggle("primary", !isFinished && !incompleteIndices.includes(currentEntryIndex));
  $("#save").classList.toggle("primary", isFinished);
}

// Does nothing if `entryIndex` is undefined or out of range.
function showEntry(entryIndex) {
  if (!study.entries[entryIndex]) return;
  currentEntryIndex = entryIndex;
  renderAnswers();
  renderChat();
  focusQuestion(Math.max(findUnansweredQuestion(getAnswers()[entryIndex]), 0));
}

const showPreviousEntry = () => showEntry(currentEntryIndex - 1);
const showNextEntry = () => showEntry(findNextEntry(listIncompleteEntries()));

// It advances to another question, but never to another entry.
function answerQuestion(questionIndex, choice) {
  const [criterion] = study.questions[questionIndex];
  storeAnswer(raterName, currentEntryIndex, criterion, choice);
  renderAnswers();
  if (questionIndex < fieldsets.length - 1) {
    setCurrentQuestion(questionIndex + 1);
  } else {
    const unansweredIndex = findUnansweredQuestion(getAnswers()[currentEntryIndex]);
    setCurrentQuestion(unansweredIndex >= 0 ? unansweredIndex : questionIndex);
  }
  scrollToCurrentQuestion();
}

// The focus leaves any choice button, which Enter would press. After the last answer, it is on Next or Save.
function answerWithKeyboard(choice) {
  const questionIndex = currentQuestionIndex;
  answerQuestion(questionIndex, choice);
  const focusTarget = currentQuestionIndex === questionIndex ? $("footer .primary") : fieldsets[currentQuestionIndex];
  focusTarget.focus();
}

// A browser renames a download whose name is taken, and does not tell the page. So the name has the UTC time.
function formatFileName({ rater, browser, saved }) {
  const time = new Date(saved).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return `ratings-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}-${browser}-${time}.json`;
}

function downloadRatings() {
  if (!readValue("browser")) writeValues({ browser: Math.random().toString(36).slice(2, 8) });
  const browserId = readValue("browser");
  const ratings = {
    format: 1, page: study.pageId, rater: raterName, browser: browserId, saved: recordSaveTime(), answers: getAnswers(),
  };
  const href = URL.createObjectURL(new Blob([JSON.stringify(ratings)], { type: "application/json" }));
  const fileName = formatFileName(ratings);
  createElement("a", { href, download: fileName }).click();
  const completeCount = entryCount - listIncompleteEntries().length;
  $("#status").textContent = `Saved ${completeCount} of ${entryCount} chats to your downloads as ${fileName}. Send that file back.`;
}

// An empty `name` shows the start form.
function setRater(name) {
  raterName = name;
  writeValues({ rater: name });
  $("#start").hidden = Boolean(name);
  $("main").hidden = !name;
  if (name) {
    showEntry(listIncompleteEntries()[0] ?? 0);
    suspendPointerEvents();
  } else {
    $("#rater-name").focus();
  }
}

const keyHandlers = {
  ArrowLeft: showPreviousEntry,
  ArrowRight: showNextEntry,
  ArrowUp: () => focusQuestion(currentQuestionIndex - 1),
  ArrowDown: () => focusQuestion(currentQuestionIndex + 1),
  s: downloadRatings,
  S: downloadRatings,
};
for (const choice of study.choices.keys()) keyHandlers[choice + 1] = () => answerWithKeyboard(choice);

document.onkeydown = (event) => {
  const isScrolling = $("#transcript").contains(event.target) && /Up|Down/.test(event.key);
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!raterName || isScrolling || hasModifier || !keyHandlers[event.key]) return;
  event.preventDefault();
  if (!event.repeat) keyHandlers[event.key]();
};
$("#start form").onsubmit = (event) => {
  event.preventDefault();
  setRater($("#rater-name").value.trim());
};
$("#back").onclick = showPreviousEntry;
$("#next").onclick = showNextEntry;
$("#save").onclick = downloadRatings;
$("#change-rater").onclick = () => setRater("");
window.onstorage = () => {
  if (raterName) renderAnswers();
};
fieldsets.forEach((fieldset, index) => fieldset.addEventListener("focusin", () => setCurrentQuestion(index)));
$("#questions").append(...fieldsets);
setRater(readValue("rater") ?? "");
