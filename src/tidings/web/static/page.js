// The page's one loop. Anything may note that work is due; the loop does it a step at a time, so no two replies race.

import { watchActions } from "./actions.js";
import { watchFilters, watchKeys } from "./controls.js";
import { showChoices, watchChoices } from "./me.js";
import { ask, morph } from "./server.js";
import { Timeline } from "./timeline.js";
import { dayOf, localize } from "./times.js";

const BREATH_MS = 300; // between updates, so that a busy log cannot keep page and server busy
const FLOOD_BREATH_MS = 1500; // an import replaces all rows each time, which any quicker is a blur
const SCROLL_AHEAD_PX = 1200;

const byId = (id) => document.getElementById(id);
const adoptTimeline = () => (byId("timeline")?.dataset.shown ? new Timeline(byId("timeline")) : null);

watchChoices();
let timeline = adoptTimeline();
let viewShown = location.search;
let pulse = null;
let pulseShown = null;
let headChecked = timeline?.head;
let refreshedAt = -Infinity;
let restartWanted = false;
let breathing = false;
let working = false;

function nextStep() {
  if (viewShown !== location.search) return showView;
  if (restartWanted) return showNewest;
  if (pulse && !breathing && !document.hidden) {
    if (timeline && (pulse.events !== headChecked || (timeline.behind && !timeline.inUse))) return showChanges;
    if (isStale()) return refresh;
  }
  if (timeline?.oldest && byId("end").getBoundingClientRect().top < innerHeight + SCROLL_AHEAD_PX) {
    return () => timeline.extend();
  }
  return null;
}

function isStale() {
  const seconds = byId("view").dataset.refresh;
  const changed = pulse.events !== pulseShown?.events || pulse.sources !== pulseShown?.sources;
  return changed && seconds && performance.now() - refreshedAt >= seconds * 1000;
}

async function work() {
  if (working) return;
  working = true;
  try {
    for (let step; (step = nextStep()); byId("newer").hidden = !timeline?.behind) await step();
  } catch (error) {
    console.warn(error); // the step is still due, and the next tick tries it again
  } finally {
    working = false;
  }
}

/** Bring the page up to the server's. Says whether it did, which it does not if the address has changed meanwhile. */
async function draw({ whole }) {
  const [view, headers] = [location.search, whole ? {} : { "Tidings-Refresh": "1" }];
  const page = new DOMParser().parseFromString(await (await ask(location.pathname, {}, headers)).text(), "text/html");
  if (view !== location.search) return false;
  if (!page.getElementById("view")) throw new Error("the reply is not the page");
  localize(page);
  const keeps = (element) =>
    element.matches("input:not([type=checkbox]):focus, select:focus") || (!whole && element.matches("[data-keep], .fields"));
  if (whole) byId("timeline")?.remove();
  for (const id of ["view", "views", "q", "discovery"]) {
    if (byId(id) && page.getElementById(id)) morph(byId(id), page.getElementById(id), keeps);
  }
  document.title = page.title;
  showChoices();
  return true;
}

async function showView() {
  const [view, isNew] = [location.search, viewShown !== null];
  if (!(await draw({ whole: true }))) return;
  timeline = adoptTimeline();
  [viewShown, headChecked] = [view, timeline?.head];
  if (isNew) scrollTo(0, 0);
}

/** All but the list of events, and the forms that the viewer may be filling in. */
async function refresh() {
  const shown = pulse;
  refreshedAt = performance.now();
  if (!(await draw({ whole: false }))) return;
  pulseShown = shown;
  if (timeline?.list !== (byId("timeline") ?? undefined)) viewShown = null; // what it is about has come or gone
}

async function showNewest() {
  await timeline?.restart();
  restartWanted = false;
  scrollTo(0, 0);
}

async function showChanges() {
  const { events } = pulse;
  const flooded = await timeline.update().catch(async (error) => {
    if (pulse && isStale()) await refresh(); // which says so if the view's subject is gone
    throw error;
  });
  headChecked = events;
  if (pulse && isStale()) await refresh();
  breathing = true;
  setTimeout(() => {
    breathing = false;
    work();
  }, flooded ? FLOOD_BREATH_MS : BREATH_MS);
}

new BroadcastChannel("pulse").onmessage = ({ data }) => {
  pulse = data;
  const state = pulse ? "Live" : "Reconnecting";
  if (byId("connection").textContent !== state) {
    Object.assign(byId("connection"), { textContent: state, className: state.toLowerCase() });
  }
  // A view that is costly to draw has just been drawn, and only new events are worth doing it again.
  const { head, refresh } = byId("view").dataset;
  if (pulse && !pulseShown && refresh > 1) pulseShown = { ...pulse, events: Number(head) };
  // A lost stream does not say why. If it is that the token was revoked, asking anything finds that out.
  if (!pulse) ask("static/icon.svg").catch(() => {});
  work();
};
new (window.SharedWorker ?? Worker)("static/pulse.js");

watchFilters(work);
watchKeys();
watchActions(() => {
  viewShown = null;
  work();
});
byId("newer").addEventListener("click", () => {
  restartWanted = true;
  work();
});
document.addEventListener("scroll", work);
document.addEventListener("visibilitychange", () => {
  timeline?.noteVisibility();
  work();
});
setInterval(() => {
  localize(document, "[data-as=past], [data-as=due]");
  if (timeline && timeline.today !== dayOf(Date.now())) timeline.arrange();
  work();
}, 1000);

localize(document);
showChoices();
work();
