// The mark at "since your last visit". The browser remembers how far the log had got when the viewer last looked.

import { recall, remember } from "./storage.js";

const AWAY_MS = 60_000; // a shorter look at another tab is part of the same visit
const SAME_VISIT_MS = 30 * 60_000; // for so long the mark stays, if nothing newer has come

let current;

export class Visit {
  #line = Object.assign(document.createElement("p"), { className: "visit", textContent: "New since your last visit ↑" });
  #leftAt = null;

  /** A change of filter does not begin another visit. */
  static to(view, head) {
    return (current ??= new Visit(view, head));
  }

  constructor(view, head) {
    this.key = `visit:${view}`;
    const last = recall(this.key);
    if (!last || last.head > head) this.seen = null;
    else this.seen = last.head === head && Date.now() - last.time < SAME_VISIT_MS ? last.seen : last.head;
  }

  noteVisibility(head) {
    if (document.hidden) this.#leftAt = Date.now();
    else if (this.#leftAt && Date.now() - this.#leftAt > AWAY_MS) this.seen = head;
  }

  /** The list's elements, with the line below the new ones. A new event that belongs further down has only its dot. */
  mark(elements, head) {
    if (!document.hidden) remember(this.key, { head, seen: this.seen, time: Date.now() });
    const rows = elements.filter((element) => element.matches(".event"));
    for (const row of rows) row.classList.toggle("unread", this.seen !== null && Number(row.dataset.position) > this.seen);
    const firstSeen = rows.findIndex((row) => !row.matches(".unread") && !row.hidden);
    return firstSeen > 0 ? elements.toSpliced(elements.indexOf(rows[firstSeen - 1]) + 1, 0, this.#line) : elements;
  }
}
