// The page as a whole: queues, filters, progress, and what each command does.

import { get, post } from "./api.js";
import { byId, counted, fromTemplate, verdictOf } from "./cards.js";
import { closeDetails, detailsAreOpen, showDetails } from "./details.js";
import { Grid } from "./grid.js";
import { listenToKeys } from "./keys.js";
import { Saver } from "./saving.js";

const POLL_MILLISECONDS = 3000; // for what other tabs and editors have changed

const grid = new Grid({ onChange: drawView, onProblem: showProblem });
const saver = new Saver(grid, { onSettled: refresh, onProblem: showProblem });
let progress = { queues: [] };
let queueName = null;
let pollProblem = null;

function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

const isOpen = (sample) => !verdictOf(sample) && !sample.saving;

function drawView() {
  const place = grid.current ? `${(grid.cursor + 1).toLocaleString("en")} of ` : "";
  byId("count").textContent = place + counted(grid.total, "sample");
  byId("selection").textContent = grid.selected.size ? `${grid.selected.size} selected` : "";
  byId("end").textContent = endText();
  if (!grid.current) closeDetails();
  if (detailsAreOpen()) openDetails();
}

function endText() {
  if (grid.hasMore) return "Loading…";
  if (grid.samples.some(isOpen)) return "";
  return "Nothing is left to decide here. Press ] for the next queue.";
}

function openDetails() {
  showDetails(grid.current).catch((error) => showProblem(error.message));
}

function drawProgress() {
  const buttons = byId("queues").children;
  progress.queues.forEach((queue, place) => {
    const button = buttons[place] ?? byId("queues").appendChild(fromTemplate("queue"));
    const left = queue.total - queue.decided;
    button.dataset.queue = queue.name;
    button.ariaCurrent = queue.name === queueName;
    button.title = `${queue.decided} of ${queue.total} decided`;
    button.querySelector(".title").textContent = queue.title;
    button.querySelector(".left").textContent = left ? left.toLocaleString("en") : "done";
    button.querySelector("progress").value = queue.decided / queue.total;
  });
  const tally = `${counted(progress.decided, "sample")} decided. The next build uses them.`;
  byId("tally").textContent = progress.decided ? tally : "";
  byId("lost").hidden = !progress.lost;
  byId("lost-text").textContent =
    `corrections.csv was saved without ${counted(progress.lost, "decision")} of this review.`;
}

async function refresh() {
  if (saver.waiting) return;
  try {
    const known = progress.version;
    progress = await get("progress");
    drawProgress();
    if (known && known !== progress.version) await refreshCards();
    if (byId("problem").textContent === pollProblem) showProblem("");
  } catch (error) {
    pollProblem = error.message;
    showProblem(error.message);
  }
}

async function refreshCards() {
  const lastSent = saver.settled();
  const found = await post("lookup", { ids: grid.samples.map((sample) => sample.id) });
  // A decision that was made meanwhile is newer than this answer, and refreshes the cards itself.
  if (lastSent === saver.settled()) grid.update(found.decisions);
}

async function showQueue(name) {
  const queue = progress.queues.find((each) => each.name === name);
  if (!queue) return;
  queueName = name;
  history.replaceState(null, "", `#${name}`);
  await saver.settled();
  try {
    await grid.show({ queue: name, ...Object.fromEntries(new FormData(byId("filters"))) });
    showProblem("");
    byId("title").textContent = queue.title;
    byId("hint").textContent = queue.hint;
    drawProgress();
  } catch (error) {
    showProblem(error.message);
  }
}

function stepQueue(step) {
  const names = progress.queues.map((queue) => queue.name);
  showQueue(names.at((names.indexOf(queueName) + step) % names.length));
}

async function decide(samples, decisionFor) {
  if (!samples.length) return;
  showProblem("");
  const saving = saver.decide(samples, decisionFor);
  const last = Math.max(grid.placeOf(samples.at(-1).id), grid.cursor - 1);
  grid.select([]);
  grid.moveTo(last + 1);
  if (!(await saving) && grid.samples.includes(samples[0])) {
    grid.moveTo(grid.placeOf(samples[0].id));
  }
}

function accept() {
  const suggested = grid.labelTargets.filter((sample) => sample.suggestion);
  if (!suggested.length) showProblem("There is no suggestion to accept. Type a label.");
  decide(suggested, ({ suggestion }) =>
    suggestion === "exclude" ? { action: "exclude" } : { action: "label", text: suggestion },
  );
}

function label(text) {
  decide(grid.labelTargets, () => ({ action: "label", text }));
}

function setTyping(isTyping, text = "") {
  byId("typing").hidden = !isTyping;
  byId("commands").hidden = isTyping;
  byId("typing-for").textContent = `Label for ${counted(grid.labelTargets.length, "sample")}`;
  byId("typed").value = text;
  if (isTyping) byId("typed").focus();
}

function close() {
  if (byId("help").open) byId("help").close();
  else if (!byId("typing").hidden) setTyping(false);
  else if (detailsAreOpen()) closeDetails();
  else grid.select([]);
}

const commands = {
  keep: () => decide(grid.targets, () => ({ action: "keep" })),
  keepSoFar: () =>
    decide(grid.samples.slice(0, grid.cursor + 1).filter(isOpen), () => ({ action: "keep" })),
  accept,
  exclude: () => decide(grid.targets, () => ({ action: "exclude" })),
  female: () => label("female"),
  male: () => label("male"),
  type: (firstKey) => setTyping(Boolean(grid.current), firstKey),
  undo: () => saver.undo(),
  move: ({ across, down }, extend) =>
    grid.moveTo(grid.cursor + across + down * grid.columns, { extend }),
  select: () => grid.toggleCurrent(),
  selectScreen: () => grid.select(grid.onScreen().filter(isOpen)),
  details: () => (detailsAreOpen() || !grid.current ? closeDetails() : openDetails()),
  close,
  previousQueue: () => stepQueue(-1),
  nextQueue: () => stepQueue(1),
  help: () => byId("help").showModal(),
};

function listenToControls() {
  byId("grid").addEventListener("click", (event) => {
    const card = event.target.closest(".card");
    if (!card) return;
    grid.moveTo(grid.placeOf(card.dataset.id), { extend: event.shiftKey });
    if (event.ctrlKey || event.metaKey) grid.toggleCurrent();
    else if (!event.shiftKey) openDetails();
  });
  byId("queues").addEventListener("click", (event) => {
    showQueue(event.target.closest(".queue")?.dataset.queue);
  });
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("filters").addEventListener("change", (event) => {
    event.target.blur();
    showQueue(queueName);
  });
  byId("typing").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = byId("typed").value.trim();
    byId("typed").blur();
    setTyping(false);
    if (text) label(text);
  });
  byId("restore-lost").addEventListener("click", () => saver.inTurn(() => post("lost/restore")));
  byId("forget-lost").addEventListener("click", () => saver.inTurn(() => post("lost/forget")));
  byId("help").addEventListener("click", () => byId("help").close());
}

async function start() {
  const [about] = await Promise.all([get("about"), refresh()]);
  document.title = `${about.name} · curate review`;
  document.body.dataset.kind = about.kind;
  byId("name").textContent = about.name;
  const choices = { source: about.sources, split: about.splits, gender: about.genders };
  for (const [filter, values] of Object.entries(choices)) {
    byId("filters").elements[filter].append(...values.map((value) => new Option(value)));
  }
  listenToControls();
  listenToKeys(commands);
  addEventListener("focus", refresh);
  setInterval(() => document.hidden || refresh(), POLL_MILLISECONDS);
  const last = progress.queues.find((queue) => `#${queue.name}` === location.hash);
  const firstOpen = progress.queues.find((queue) => queue.decided < queue.total);
  await showQueue((last ?? firstOpen ?? progress.queues[0])?.name);
}

start().catch((error) => showProblem(error.message));
