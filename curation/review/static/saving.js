// Sending decisions one after another. A card shows its verdict only once it is on disk.

import { post } from "./api.js";
import { byId } from "./cards.js";

export class Saver {
  waiting = 0;
  #last = Promise.resolve();
  #history = [];
  #failed = false;

  constructor(grid, { onSettled, onProblem }) {
    this.grid = grid;
    this.onSettled = onSettled;
    this.onProblem = onProblem;
    addEventListener("beforeunload", (event) => {
      if (this.waiting) event.preventDefault();
    });
  }

  // `decisionFor` gives the action for a sample. Resolves to whether they were saved.
  decide(samples, decisionFor) {
    const decisions = samples.map((sample) => ({
      id: sample.id,
      asked: sample.asked,
      ...decisionFor(sample),
    }));
    this.#countSaving(samples, 1);
    return this.inTurn(async () => {
      try {
        const saved = await post("decide", { decisions });
        this.#history.push({ edit: saved.edit, first: samples[0].id });
        this.grid.update(saved.decisions);
      } finally {
        this.#countSaving(samples, -1);
      }
    });
  }

  undo() {
    return this.inTurn(async () => {
      const last = this.#history.pop();
      if (!last) return;
      const undone = await post(`undo/${last.edit}`);
      this.grid.update(undone.decisions);
      const place = this.grid.placeOf(last.first);
      if (place >= 0) this.grid.moveTo(place);
    });
  }

  // Wait for all that has been sent.
  settled() {
    return this.#last;
  }

  inTurn(change) {
    if (!this.waiting) this.#failed = false;
    this.waiting += 1;
    this.#showStatus();
    this.#last = this.#last.then(async () => {
      try {
        await change();
        return true;
      } catch (error) {
        this.#failed = true;
        this.onProblem(`Not saved. ${error.message}`);
        return false;
      } finally {
        this.waiting -= 1;
        this.#showStatus();
        if (!this.waiting) this.onSettled();
      }
    });
    return this.#last;
  }

  #countSaving(samples, step) {
    for (const sample of samples) sample.saving = (sample.saving ?? 0) + step;
    this.grid.redraw(samples);
  }

  #showStatus() {
    let state = "saved";
    if (this.waiting) state = "saving";
    if (this.#failed) state = "failed";
    const texts = { saved: "Saved in corrections.csv", saving: "Saving…", failed: "Not saved" };
    byId("status").dataset.state = state;
    byId("status").textContent = texts[state];
  }
}
