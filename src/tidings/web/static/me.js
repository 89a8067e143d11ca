// Who the viewer is and what they watch. The browser remembers both, and puts them into the address of "For me".

import { recall, remember } from "./storage.js";

const watched = () => recall("watched") ?? [];

function addressFor(person, watching = watched()) {
  return person ? `me?${new URLSearchParams([["person", person], ...watching.map((id) => ["watch", id])])}` : "me";
}

export function showChoices() {
  document.getElementById("to-me").href = addressFor(recall("me"));
  for (const link of document.querySelectorAll("[data-choose]")) link.href = addressFor(link.dataset.choose);
  const button = document.getElementById("watch");
  if (!button) return;
  const isWatched = watched().includes(button.dataset.watch);
  button.ariaPressed = isWatched;
  button.lastChild.textContent = isWatched ? "Watching" : "Watch";
}

export function watchChoices() {
  if (location.pathname.endsWith("/me") && !location.search && recall("me")) location.replace(addressFor(recall("me")));
  addEventListener("click", ({ target }) => {
    const { choose, watch, unwatch } = target.closest("[data-choose], [data-watch], [data-unwatch]")?.dataset ?? {};
    const others = watched().filter((id) => id !== (watch ?? unwatch));
    if (choose) remember("me", choose);
    if (watch || unwatch) remember("watched", unwatch || watched().includes(watch) ? others : [...others, watch]);
    if (watch) showChoices();
    if (unwatch) {
      const query = new URLSearchParams(location.search);
      location.replace(addressFor(query.get("person"), query.getAll("watch").filter((id) => id !== unwatch)));
    }
  });
}
