// The whole photo of the sample under the cursor, with its crop, its copies and its group.

import { get, pictureAddress } from "./api.js";
import { byId, counted, createCard, drawCard } from "./cards.js";

let shown = null;

export function detailsAreOpen() {
  return !byId("details").hidden;
}

export function closeDetails() {
  byId("details").hidden = true;
  shown = null;
}

export async function showDetails(sample) {
  if (sample === shown) {
    drawCard(byId("details-card").firstElementChild, sample);
    return;
  }
  shown = sample;
  byId("details").hidden = false;
  byId("details-card").replaceChildren(createCard(sample));
  byId("details-id").textContent = sample.id;
  byId("details").ariaBusy = true; // the last sample's photo must not pass for this one's
  const details = await get("details", { id: sample.id });
  if (sample !== shown) return;
  drawPhoto(sample.id, details);
  const size = `${details.width} × ${details.height}`;
  const facts = [details.path, size, sample.split, sample.excluded, ...(details.flags ?? [])];
  byId("details-file").textContent = facts.filter(Boolean).join(" · ");
  const copies = `${details.copy_count} copies, as their sources label them`;
  drawRelatives("copies", details.copies, copies);
  drawRelatives("group", details.group, `${counted(details.group_count, "other")} in its group`);
  byId("details").ariaBusy = false;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

function drawPhoto(id, { width, height, crop }) {
  const svg = byId("whole");
  const frame = crop ?? { x: width / 2, y: height / 2, width, height, angle: 0 };
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  setAttributes(svg.querySelector("image"), { href: pictureAddress("photo", id), width, height });
  setAttributes(svg.querySelector("rect"), {
    x: frame.x - frame.width / 2,
    y: frame.y - frame.height / 2,
    width: frame.width,
    height: frame.height,
    transform: `rotate(${frame.angle} ${frame.x} ${frame.y})`,
  });
}

function drawRelatives(id, samples, title) {
  byId(`${id}-title`).textContent = samples.length ? title : "";
  byId(id).replaceChildren(...samples.map(createCard));
}
