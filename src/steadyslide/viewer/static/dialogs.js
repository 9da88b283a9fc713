// Saving the model, and adding the strokes to a project.

import { get, post } from "./api.js";
import { byId, element, fileName, showNotes } from "./dom.js";
import { pendingEdits } from "./outbox.js";
import { state, TAUGHT, update } from "./state.js";
import { targets } from "./teach.js";

const quoted = (path) => (/^[\w./:-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

/** `act` takes the folder, and returns what to show. */
function connect(button, dialog, place, prepare, act) {
  const form = dialog.querySelector("form");
  const [output, submit] = ["output", ".primary"].map((part) => form.querySelector(part));
  button.onclick = async () => {
    output.replaceChildren();
    submit.disabled = false;
    prepare(form);
    const suggested = await get("places").catch(() => ({}));
    form.elements.folder.value = suggested[place] || form.elements.folder.value;
    dialog.showModal();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    showNotes(output, { lines: ["Working…"] });
    try {
      if (pendingEdits().length) throw new Error("Some strokes are not saved yet.");
      output.replaceChildren(...(await act(form.elements.folder.value, form)));
    } catch (error) {
      showNotes(output, { warnings: [error.message] });
      submit.disabled = false;
    }
  };
}

async function saveModel(folder) {
  const saved = await post(`models/${state.taught}`, { folder });
  const command = `steadyslide segment SLIDES --model ${quoted(saved.folder)} --out results`;
  return [element("p", {}, "Saved. To run it on whole slides:"), element("code", {}, command)];
}

function askForPatients(form) {
  const fields = Object.keys(state.drawn).map((id) => {
    const slide = state.slides.get(id);
    return element("label", {}, fileName(slide), element("input", { name: id, value: slide.patient ?? "" }));
  });
  form.querySelector(".patients").replaceChildren(...fields);
}

async function addToProject(folder, form) {
  const patients = Object.fromEntries([...form.querySelectorAll(".patients input")].map(({ name, value }) => [name, value]));
  const { lines } = await post("project", { folder, patients, targets: targets().map(({ name }) => name) });
  return lines.map((line) => element("p", {}, line));
}

export function connectDialogs() {
  connect(byId("save"), byId("save-dialog"), "model", () => state.otherSlide || update({ model: TAUGHT }), saveModel);
  connect(byId("add"), byId("project-dialog"), "project", askForPatients, addToProject);
  for (const button of document.querySelectorAll("dialog .close")) button.onclick = () => button.closest("dialog").close();
}
