// The forms with which an admin changes people and sources.

import { askFor, parse, send } from "./server.js";

/** Calls `changed` after each change that the server has made. */
export function watchActions(changed) {
  let signIn;
  addEventListener("change", async ({ target }) => {
    if (target.id !== "retriever") return;
    const [type, options] = [target.value, document.getElementById("options")];
    signIn ??= [...options.children];
    const fields = type ? [parse(await askFor("text", "page/options", { type }))] : signIn;
    if (type !== target.value) return;
    const typed = [...options.querySelectorAll("input:not([type=checkbox])")].filter((field) => field.value);
    options.replaceChildren(...fields);
    for (const { name, value } of typed) if (target.form.elements[name]) target.form.elements[name].value = value;
    document.getElementById("more").open = true;
  });

  addEventListener("submit", async (event) => {
    const { target: form, submitter } = event;
    const action = Object.keys(ACTIONS).find((name) => name in form.dataset);
    if (!action) return;
    event.preventDefault();
    if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
    const fields = Object.fromEntries(new FormData(form, submitter));
    const complaint = document.getElementById("complaint");
    complaint.hidePopover();
    submitter.disabled = true;
    try {
      await ACTIONS[action](fields, form);
      if (document.activeElement.matches("input, select")) document.activeElement.blur(); // a field with the focus would keep its value
      changed();
    } catch ({ message }) {
      complaint.textContent = message[0].toUpperCase() + message.slice(1);
      complaint.showPopover();
    } finally {
      submitter.disabled = false;
    }
  });
}

const sourceOf = (form) => `sources/${encodeURIComponent(form.dataset.source)}`;
const STEERING = { poll: { poll_now: true }, pause: { paused: true }, resume: { paused: false } };

/** The options that the viewer has changed. One that was emptied is null, which removes it. */
function changedOptions(form) {
  const isChanged = (field) =>
    field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== (field.defaultValue ?? field.querySelector("[selected]")?.value ?? "");
  const fields = [...form.querySelectorAll("[name^='option.']")].filter(isChanged);
  return Object.fromEntries(fields.map((field) => [field.name.slice("option.".length), field.type === "checkbox" ? field.checked : field.value || null]));
}

const ACTIONS = {
  async add({ url, type, name, project, every }, form) {
    const given = Object.entries({ url, type, name, project, every }).map(([key, value]) => [key, value.trim() || null]);
    await send("POST", "sources", { ...Object.fromEntries(given), options: changedOptions(form) });
    form.reset();
    document.getElementById("more").open = false;
  },
  edit: ({ project, every }, form) => send("PATCH", sourceOf(form), { project: project.trim() || null, every, options: changedOptions(form) }),
  steer: ({ action }, form) => send("PATCH", sourceOf(form), STEERING[action]),
  async remove({ purge }, form) {
    await send("DELETE", `${sourceOf(form)}?purge=${Boolean(purge)}`);
    location.replace("manage");
    await new Promise(() => {}); // there is nothing left here to draw again
  },
  async decide(fields, form) {
    const { username } = await send("POST", "page/people", { ...fields, bot: form.elements.bot?.checked });
    if (location.pathname.endsWith("/person")) history.replaceState(null, "", `person?${new URLSearchParams({ id: username })}`);
  },
};
