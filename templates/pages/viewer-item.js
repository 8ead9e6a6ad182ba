// Renders one row. Every text becomes a text node, so no chat can add markup.
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const OUTCOME_MARKS = { right: "✓", wrong: "✗", "": "·" };
const GRAPH = { width: 340, height: 250, radiusX: 105, radiusY: 98, nodeRadius: 6 };

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}
const createHtml = (tag, attributes, ...children) => fillElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  fillElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
const formatPercent = (probability) => `${Math.round(100 * probability)}%`;

function renderRow(row, href) {
  const { task, item, itemSet, index } = row;
  const strata = itemSet.measures.map(({ title, labels, levels }) => `${title}: ${new Map(labels).get(levels[index])}`);
  return [
    createHtml(
      "header",
      {},
      createHtml("h2", {}, createHtml("a", { href, title: "A link to this item" }, item.id)),
      createHtml("p", {}, [task.id, ...strata].join(" · ")),
    ),
    createHtml(
      "div",
      {},
      task.input && createHtml("p", { class: "note" }, `This is the whole chat. The model got the input ${task.input}.`),
      createHtml("ol", { class: "chat", tabindex: 0, "aria-label": "The chat" }, ...listTurns(item).map(renderTurn)),
      createHtml("p", { class: "question", dir: "auto" }, item.question),
      createHtml("div", { class: "answers" }, ...content.models.map((_, modelIndex) => renderAnswer(row, modelIndex))),
    ),
    createHtml(
      "div",
      {},
      createHtml("ul", { class: "candidates" }, ...item.candidates.map((_, pick) => renderCandidate(row, pick))),
      task.metric === "acc_pmi" &&
        createHtml("p", { class: "note" }, "By acc_pmi: each probability is relative to that after an unrelated chat."),
      renderGraph(item, itemSet.nextSpeakerRole),
    ),
  ];
}

function renderTurn(turn) {
  return createHtml(
    "li",
    {},
    createHtml("strong", {}, turn.speaker),
    turn.isInferred ? ": " : ` to ${turn.addressee}: `,
    createHtml("bdi", {}, turn.text),
  );
}

function renderAnswer(row, modelIndex) {
  const answer = getAnswer(row, modelIndex);
  if (!answer) return null;
  const outcome = getOutcome(row, modelIndex);
  const confidence = answer.probabilities ? ` (${formatPercent(getConfidence(row, modelIndex))})` : "";
  return createHtml(
    "div",
    {},
    createHtml("span", { class: outcome }, `${OUTCOME_MARKS[outcome]} ${content.models[modelIndex]}: `),
    createHtml("bdi", {}, answer.note ?? row.item.candidates[answer.pick] + confidence),
    ...(answer.replies ?? []).map((text, index) =>
      createHtml("pre", { tabindex: 0, dir: "auto" }, index ? `Asked again: ${text}` : text),
    ),
  );
}

function renderCandidate(row, candidateIndex) {
  const { task, item, itemSet, index } = row;
  const isGold = candidateIndex === item.gold;
  const optionLabel = task.optionLabels?.[index][candidateIndex];
  const votes = content.models.map((label, modelIndex) => {
    const answer = getAnswer(row, modelIndex);
    const probability = answer?.probabilities?.[candidateIndex];
    const isPicked = answer?.pick === candidateIndex;
    if (!isPicked && probability === undefined) return null;
    return createHtml(
      "div",
      { class: "vote" },
      createHtml("span", { class: isPicked ? getOutcome(row, modelIndex) : "" }, isPicked ? `▸ ${label}` : label),
      probability !== undefined && createHtml("meter", { value: probability, "aria-hidden": true }),
      probability !== undefined && createHtml("span", {}, formatPercent(probability)),
    );
  });
  return createHtml(
    "li",
    { class: isGold ? "gold" : "" },
    optionLabel && `${optionLabel}. `,
    createHtml("bdi", {}, item.candidates[candidateIndex]),
    isGold && createHtml("span", { class: "badge" }, "right answer"),
    candidateIndex === item.rulePick && createHtml("span", { class: "badge", title: itemSet.rule }, "best rule's pick"),
    ...votes,
  );
}

// Returns the number of turns along each directed edge, by the indices of its people.
function countEdges(item) {
  const edges = new Map();
  for (const turn of listTurns(item)) {
    const [source, target] = [turn.speaker, turn.addressee].map((person) => item.people.indexOf(person));
    if (source < 0 || target < 0 || source === target) continue;
    const key = `${source} ${target}`;
    const edge = edges.get(key) ?? { source, target, turnCount: 0, isStated: false };
    edge.turnCount += 1;
    edge.isStated ||= !turn.isInferred;
    edges.set(key, edge);
  }
  return [...edges.values()];
}

// The people lie on an ellipse, with the next speaker, who is `people[0]`, at the top.
function renderGraph(item, nextSpeakerRole) {
  const { width, height, radiusX, radiusY, nodeRadius } = GRAPH;
  const nodes = item.people.map((name, index) => {
    const angle = (2 * Math.PI * index) / item.people.length;
    const [directionX, directionY] = [Math.sin(angle), -Math.cos(angle)];
    return { name, directionX, directionY, x: width / 2 + radiusX * directionX, y: height / 2 + radiusY * directionY };
  });
  const getColor = (isHighlighted) => (isHighlighted ? "#1f5fbf" : "#8a94a3");
  const edges = countEdges(item).map(({ source, target, turnCount, isStated }) => {
    const [start, end] = [nodes[source], nodes[target]];
    const length = Math.hypot(end.x - start.x, end.y - start.y);
    const angle = (Math.atan2(end.y - start.y, end.x - start.x) * 180) / Math.PI;
    const [color, tip] = [getColor(!source || !target), length - nodeRadius - 2];
    // Shifted to one side, so that the two directions of a pair do not overlap.
    return createSvg(
      "g",
      { class: "edge", transform: `translate(${start.x} ${start.y}) rotate(${angle}) translate(0 3)` },
      createSvg("title", {}, `${start.name} to ${end.name}: ${turnCount}`),
      createSvg("path", {
        d: `M${nodeRadius} 0H${tip - 6}`,
        stroke: color,
        "stroke-width": Math.min(Math.sqrt(turnCount), 3.5),
        "stroke-dasharray": isStated ? "none" : "3 3",
      }),
      createSvg("path", { d: `M${tip} 0l-8 -3.5v7z`, fill: color }),
    );
  });
  const labelledNodes = nodes.map(({ name, x, y, directionX, directionY }, index) => {
    const anchor = Math.abs(directionX) < 0.1 ? "middle" : directionX > 0 ? "start" : "end";
    const position = { x: x + 11 * directionX, y: y + 4 + 16 * directionY, "text-anchor": anchor };
    return createSvg(
      "g",
      { class: index ? "node" : "node next-speaker", "font-weight": index ? 400 : 700 },
      createSvg("circle", { cx: x, cy: y, r: nodeRadius, fill: getColor(!index) }),
      createSvg("text", position, name),
    );
  });
  const caption =
    `The interaction graph. ${item.people[0]}, in blue, is the ${nextSpeakerRole}. ` +
    "A dashed arrow is a guess, where no addressee was stated.";
  return createHtml(
    "figure",
    {},
    createSvg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": caption }, ...edges, ...labelledNodes),
    createHtml("figcaption", {}, caption),
  );
}
