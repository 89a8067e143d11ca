// Folding a burst, which is one person's run of events in one source, behind its newest.

const FEWEST = 4;
const MOST = 50; // or an import by one person would be loaded whole before anything else showed
const GAP_MS = 45 * 60_000;

const timeOf = (row) => Date.parse(row.querySelector("time").dateTime);
const textOf = (row, part) => row.querySelector(part).textContent;
const personOf = (row) => row.querySelector(".who").dataset.person;

export class Folds {
  #opened = new Set();
  #buttons = new WeakMap();

  /** `changed` is called when the viewer has opened a fold. */
  constructor(changed) {
    this.changed = changed;
  }

  /** A day's rows, with a button after the first of each burst and the rest of it hidden. */
  fold(rows) {
    return bursts(rows).flatMap((burst) => {
      // A row that is open, or has just arrived, must not vanish before the viewer's eyes.
      const isWanted = (row) => this.#opened.has(row.id) || row.open || row.matches(".arrived, :focus-within");
      const shown = burst.findLastIndex(isWanted) + 1 || 1;
      const folded = burst.length - shown >= FEWEST - 1 ? burst.slice(shown) : [];
      for (const row of burst) row.hidden = folded.includes(row);
      return folded.length ? [...burst.slice(0, shown), this.#button(folded), ...folded] : burst;
    });
  }

  #button(folded) {
    const button = this.#buttons.get(folded[0]) ?? Object.assign(document.createElement("button"), { className: "fold" });
    const nouns = new Set(folded.map((row) => row.dataset.noun));
    button.textContent = `${folded.length} more ${nouns.size > 1 ? "event" : [...nouns][0]}s by ${textOf(folded[0], ".who bdi")}`;
    button.onclick = () => {
      for (const row of folded) this.#opened.add(row.id);
      this.changed();
      folded[0].firstElementChild.focus({ preventScroll: true });
    };
    this.#buttons.set(folded[0], button);
    return button;
  }
}

function bursts(rows) {
  const found = [];
  for (const row of rows) {
    const burst = found.at(-1);
    const last = burst?.at(-1);
    const isAlike = last && personOf(row) && personOf(row) === personOf(last) && textOf(row, ".origin") === textOf(last, ".origin");
    if (isAlike && burst.length < MOST && timeOf(last) - timeOf(row) <= GAP_MS) burst.push(row);
    else found.push([row]);
  }
  return found;
}
