// The list of events: keeping it true, growing it backwards, and opening its rows.

import { Folds } from "./folds.js";
import { askFor, parse } from "./server.js";
import { dayOf, localize, nameOfDay } from "./times.js";
import { Visit } from "./visit.js";

const MOST_ROWS_UNREAD = 600; // a page that is left open starts afresh at this length

export class Timeline {
  /** Takes over a list that the server rendered. */
  constructor(list) {
    this.list = list;
    Object.assign(this, JSON.parse(list.dataset.shown)); // its `view`, the log's `head`, the `oldest` place shown
    this.behind = false;
    this.days = new Map();
    this.folding = this.folds ? new Folds(() => this.arrange()) : null;
    this.visit = this.marksVisit ? Visit.to(this.view, this.head) : null;
    list.addEventListener("toggle", ({ target }) => target.open && fill(target), { capture: true });
    localize(list);
    this.arrange();
  }

  get rows() {
    return [...this.list.querySelectorAll(".event")];
  }

  /** Whether starting afresh would take away something that the viewer is reading. */
  get inUse() {
    return scrollY > 200 || this.list.querySelector(".event[open]") !== null;
  }

  /** Catch up with the log. Says whether more came than could be worked in. */
  async update() {
    if (!this.inUse && this.rows.length > MOST_ROWS_UNREAD) await this.restart();
    const changes = await askFor("json", "page/changes", { after: this.head, count: this.rows.length, ...this.#place() });
    const known = new Set([...this.rows, ...rowsIn(changes.rows)].map((row) => Number(row.dataset.position)));
    // An old event can come to belong here, by a merge of people or a new reference, and then its row was not sent.
    if (changes.order?.some((position) => !known.has(position))) Object.assign(changes, await this.#newest(), { order: null });
    this.behind = !changes.order && this.inUse;
    if (changes.order) this.#apply(changes);
    else if (!this.behind) this.#replace(changes);
    return !changes.order;
  }

  async restart() {
    this.#replace(await this.#newest());
  }

  noteVisibility() {
    this.visit?.noteVisibility(this.head);
    this.arrange();
  }

  async extend() {
    const { rows, oldest } = await askFor("json", "page/older", this.#place());
    this.oldest = oldest;
    const older = rowsIn(rows).filter((row) => !document.getElementById(row.id));
    this.arrange([...this.rows, ...older]);
  }

  /** Show these rows under their days. Whatever stays is left untouched, and so keeps its focus and selection. */
  arrange(rows = this.rows) {
    const days = Map.groupBy(rows, (row) => dayOf(row.querySelector("time").dateTime));
    if (this.today !== dayOf(Date.now())) this.days.clear();
    this.today = dayOf(Date.now());
    this.days = new Map([...days.keys()].map((day) => [day, this.days.get(day) ?? heading(day)]));
    const arranged = [...days].flatMap(([day, rows]) => [this.days.get(day), ...(this.folding?.fold(rows) ?? rows)]);
    const wanted = new Set(this.visit?.mark(arranged, this.head) ?? arranged);
    for (const child of [...this.list.children]) if (!wanted.has(child)) child.remove();
    let next = this.list.firstElementChild;
    for (const child of wanted) {
      if (child === next) next = next.nextElementSibling;
      else this.list.insertBefore(child, next);
    }
    const words = this.list.querySelector(".what");
    if (words) this.list.style.setProperty("--indent", `${words.offsetLeft}px`);
  }

  #place() {
    const [time, position] = this.oldest ?? [];
    return { view: this.view, time, position };
  }

  #newest() {
    return askFor("json", "page/older", { view: this.view, time: null });
  }

  #replace({ head, rows, oldest }) {
    Object.assign(this, { head, oldest, behind: false });
    this.arrange(rowsIn(rows));
  }

  #apply({ head, rows, order }) {
    const byPosition = new Map(this.rows.map((row) => [Number(row.dataset.position), row]));
    const focused = document.activeElement.closest(".event");
    for (const row of rowsIn(rows).filter((row) => !byPosition.has(Number(row.dataset.position)))) {
      const earlier = document.getElementById(row.id);
      if (earlier?.open) {
        row.querySelector(".detail").replaceWith(earlier.querySelector(".detail").cloneNode(true));
        row.open = true;
      }
      row.classList.add("arrived");
      byPosition.set(Number(row.dataset.position), row);
    }
    this.head = head;
    this.arrange(order.flatMap((position) => byPosition.get(position) ?? []));
    if (focused && !focused.isConnected) {
      document.getElementById(focused.id)?.firstElementChild.focus({ preventScroll: true });
    }
  }
}

const rowsIn = (html) => [...localize(parse(html)).children];

function heading(day) {
  const [name, date] = nameOfDay(day);
  const element = Object.assign(document.createElement("h2"), { className: "day", textContent: name });
  if (date) element.append(" ", Object.assign(document.createElement("span"), { textContent: date }));
  return element;
}

async function fill(row) {
  const detail = await askFor("text", "page/event", { id: row.dataset.id }).then(
    (html) => localize(parse(html)),
    () => "This event could not be loaded. Open it again to retry.",
  );
  row.querySelector(".detail").replaceChildren(detail);
}
