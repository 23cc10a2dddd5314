// A sample's card. All that comes from the user's files is set as text, never as markup.

import { pictureAddress } from "./api.js";

export const byId = (id) => document.getElementById(id);

export function fromTemplate(id) {
  return byId(id).content.firstElementChild.cloneNode(true);
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// In a queue that has `asked` about one label, a change of the other label is no answer.
export function verdictOf({ decision, asked }) {
  const answer = asked ? decision[asked] : decision.age || decision.gender;
  if (decision.excluded) return "excluded";
  if (answer) return "relabelled";
  if (decision.kept) return "kept";
  return "";
}

function labelText(age, gender) {
  const known = [age, gender].filter((label) => label && label.toLowerCase() !== "unknown");
  return known.join(" ") || "no label";
}

export function createCard(sample) {
  const card = fromTemplate("card");
  card.dataset.id = sample.id;
  card.title = sample.id;
  card.querySelector("img").src = pictureAddress("tile", sample.id);
  card.querySelector(".test").hidden = sample.split !== "test";
  card.querySelector(".reason").textContent = sample.reason ?? "";
  drawCard(card, sample);
  return card;
}

export function drawCard(card, sample) {
  const { decision } = sample;
  const verdict = sample.saving ? "saving" : verdictOf(sample);
  const before = labelText(sample.age, sample.gender);
  const after = labelText(decision.age || sample.age, decision.gender || sample.gender);
  const suggestion = sample.suggestion && !verdict ? `→ ${sample.suggestion}` : "";
  card.dataset.verdict = verdict;
  card.querySelector(".verdict").textContent = verdict;
  card.querySelector(".label").textContent = sample.given || after;
  const replaced = labelText(decision.age && sample.age, decision.gender && sample.gender);
  const change = after === before ? "" : `was ${replaced}`;
  card.querySelector(".suggestion").textContent = suggestion || change;
}
