// The grid of cards: loading it page by page, the cursor and the selection.

import { get } from "./api.js";
import { byId, createCard, drawCard } from "./cards.js";

const LOAD_AHEAD = 30; // cards after the cursor

export class Grid {
  samples = [];
  selected = new Set();
  cursor = 0;
  total = 0;
  hasMore = false;
  #cards = new Map();
  #view = null;
  #loading = null;
  #anchor = null;

  constructor({ onChange, onProblem }) {
    this.onChange = onChange;
    this.onProblem = onProblem;
    this.element = byId("grid");
    byId("scroller").addEventListener("scroll", () => this.#loadIfNeeded());
  }

  get current() {
    return this.samples[this.cursor];
  }

  get columns() {
    return getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
  }

  // What a decision is about: the selection, or else the sample under the cursor.
  get targets() {
    if (this.selected.size) return this.samples.filter((sample) => this.selected.has(sample));
    return this.current ? [this.current] : [];
  }

  // What a label is for: as above, but with the rest of the cursor's track.
  // A face that has had another decision, saved or not, is no longer part of it.
  get labelTargets() {
    const current = this.current;
    if (this.selected.size || !current?.track) return this.targets;
    const answer = ({ decision, saving }) =>
      [Boolean(saving), decision.excluded, decision.age, decision.gender].join();
    const isOfTrack = (sample) => sample.track === current.track;
    return this.samples.filter((sample) => isOfTrack(sample) && answer(sample) === answer(current));
  }

  async show(view) {
    this.#view = view;
    const page = await get("samples", view);
    if (view !== this.#view) return; // another view was chosen meanwhile
    this.samples = [];
    this.total = page.total;
    this.#cards.clear();
    this.selected.clear();
    this.element.replaceChildren();
    byId("scroller").scrollTop = 0;
    this.#append(page);
    this.moveTo(0);
  }

  moveTo(place, { extend = false } = {}) {
    const anchor = this.#anchor ?? this.cursor;
    this.cursor = Math.max(0, Math.min(place, this.samples.length - 1));
    this.#anchor = extend ? anchor : null;
    if (extend) {
      const first = Math.min(anchor, this.cursor);
      const last = Math.max(anchor, this.cursor);
      this.selected = new Set(this.samples.slice(first, last + 1));
    }
    this.#mark();
    this.#cards.get(this.current?.id)?.scrollIntoView({ block: "nearest" });
    this.#loadIfNeeded();
  }

  placeOf(id) {
    return this.samples.findIndex((sample) => sample.id === id);
  }

  select(samples) {
    this.selected = new Set(samples);
    this.#mark();
  }

  toggleCurrent() {
    if (this.current && !this.selected.delete(this.current)) this.selected.add(this.current);
    this.#mark();
  }

  onScreen() {
    const screen = byId("scroller").getBoundingClientRect();
    return this.samples.filter((sample) => {
      const picture = this.#cards.get(sample.id).querySelector("img").getBoundingClientRect();
      return picture.top >= screen.top && picture.bottom <= screen.bottom;
    });
  }

  // Take decisions from the server, by sample id.
  update(decisions) {
    const changed = this.samples.filter((sample) => Object.hasOwn(decisions, sample.id));
    for (const sample of changed) sample.decision = decisions[sample.id];
    this.redraw(changed);
  }

  redraw(samples) {
    for (const sample of samples) {
      if (this.samples.includes(sample)) drawCard(this.#cards.get(sample.id), sample);
    }
    this.#mark();
  }

  #mark() {
    const track = new Set(this.selected.size || !this.current?.track ? [] : this.labelTargets);
    for (const sample of this.samples) {
      const card = this.#cards.get(sample.id);
      card.classList.toggle("current", sample === this.current);
      card.classList.toggle("in-track", track.has(sample));
      card.ariaSelected = this.selected.has(sample);
    }
    this.onChange();
  }

  #append(page) {
    for (const sample of page.cards) {
      const card = createCard(sample);
      this.samples.push(sample);
      this.#cards.set(sample.id, card);
      this.element.append(card);
    }
    this.hasMore = page.more;
  }

  async #loadIfNeeded() {
    const { scrollHeight, scrollTop, clientHeight } = byId("scroller");
    const isNearEnd =
      this.samples.length - this.cursor < LOAD_AHEAD || scrollHeight - scrollTop < 2 * clientHeight;
    const samples = this.samples;
    if (!this.hasMore || !isNearEnd || this.#loading === samples) return;
    this.#loading = samples;
    try {
      const page = await get("samples", { ...this.#view, after: samples.at(-1).rank });
      if (samples !== this.samples) return;
      this.#append(page);
      this.#mark();
    } catch (error) {
      this.onProblem(error.message);
      return;
    } finally {
      if (this.#loading === samples) this.#loading = null;
    }
    this.#loadIfNeeded();
  }
}
