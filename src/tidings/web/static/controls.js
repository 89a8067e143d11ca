// What the viewer types and clicks. Every filter is a change of the page's address.

import { askFor, parse } from "./server.js";
import { inLocalZone } from "./times.js";

const TYPING_MS = 250;
const TIME_OF_DAY = { since: "00:00:00", until: "23:59:59.999" };

/** Calls `show` whenever the address has changed. */
export function watchFilters(show) {
  let typing, lastEdited;

  function go(address, field) {
    if (address.href === location.href) return;
    // Going back undoes a whole search, not its last letter.
    history[field?.matches("input:not([type=checkbox])") && field === lastEdited ? "replaceState" : "pushState"](null, "", address);
    lastEdited = field;
    show();
  }

  function apply(field) {
    clearTimeout(typing);
    const [name, value] = [field.name, field.type === "checkbox" && !field.checked ? "" : field.value];
    const address = new URL(location);
    address.searchParams.delete("from"); // the page of a list
    if (value.trim()) address.searchParams.set(name, name in TIME_OF_DAY ? inLocalZone(value, TIME_OF_DAY[name]) : value.trim());
    else address.searchParams.delete(name);
    if (field.matches("input[type=date]")) field.defaultValue = value;
    go(address, field);
  }

  const isFilter = (target) => target.form?.id === "filters";
  addEventListener("input", ({ target }) => {
    if (!isFilter(target)) return;
    clearTimeout(typing);
    if (target.matches("select, [type=checkbox]")) apply(target);
    else typing = setTimeout(apply, TYPING_MS, target);
  });
  addEventListener("change", ({ target }) => isFilter(target) && !target.matches("[type=date]") && apply(target));
  addEventListener("focusout", ({ target }) => target.type === "date" && target.value !== target.defaultValue && apply(target));
  addEventListener("input", ({ target, inputType }) => inputType && target.list?.id === "offered" && offerPeople(target));
  addEventListener("submit", (event) => event.target.id === "filters" && event.preventDefault());

  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([target], [href^='#'])");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    const address = new URL(link.getAttribute("href"), location);
    if (address.origin + address.pathname !== location.origin + location.pathname || address.hash) return;
    event.preventDefault();
    go(address);
  });
  addEventListener("popstate", () => {
    lastEdited = undefined;
    document.activeElement.blur(); // a field with the focus would keep its value
    show();
  });
}

/** A person's field takes a username, which few know by heart, so offer those that fit what is typed. */
async function offerPeople(field) {
  const find = field.value;
  await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
  if (find !== field.value) return;
  const options = await askFor("text", "page/people", { find }).catch(() => "");
  if (find === field.value) field.list.replaceChildren(parse(options));
}

export function watchKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const entry = document.querySelectorAll("#views a")[event.key - 1];
    const action = event.target.matches("input:not([type=checkbox]), select") ? IN_FIELDS[event.key] : (KEYS[event.key] ?? (entry && (() => entry.click())));
    if (!action || (event.key === "Escape" && document.querySelector(":popover-open, dialog[open]"))) return;
    event.preventDefault();
    action(event.target);
  });
}

const IN_FIELDS = { Escape: (field) => field.blur() };
const KEYS = {
  "/": () => document.getElementById("q").select(),
  "?": () => document.getElementById("keys").togglePopover(),
  o: (from) => from.closest(".event") && location.assign(`event?id=${from.closest(".event").dataset.id}`),
  j: (from) => move(from, 1),
  k: (from) => move(from, -1),
  Escape(from) {
    const row = from.closest(".event");
    row?.removeAttribute("open");
    row?.firstElementChild.focus();
  },
};

function move(from, step) {
  const rows = [...document.querySelectorAll(".event:not([hidden]), .fold")];
  const at = rows.indexOf(from.closest(".event, .fold"));
  const row = at < 0 ? rows.find((row) => row.getBoundingClientRect().top > 60) : rows[at + step];
  const target = row?.querySelector("summary") ?? row;
  target?.focus({ preventScroll: true });
  target?.scrollIntoView({ block: "nearest" });
}
