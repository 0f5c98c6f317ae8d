// The server keeps a visitor's answers under this name, so that they outlast a reload.
if (!document.cookie.includes("zoo_visitor=")) {
  document.cookie = `zoo_visitor=${crypto.getRandomValues(new Uint32Array(4)).join("-")}; SameSite=Strict`;
}

// A click enlarges an attention map. Another, or Escape, closes it.
document.addEventListener("click", (event) => {
  const map = event.target.closest(".zoo-enlarge");
  if (!map) return;
  const dialog = document.createElement("dialog");
  dialog.className = "zoo-enlarged";
  dialog.append(map.querySelector("img").cloneNode());
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
});

// The controls outlast a reload in the tab's own storage. `run` names the server's run, whose uploads end with it.
window.zooControls = {
  restore(run, count) {
    this.key = run;
    this.kept = JSON.parse(sessionStorage.getItem(run)) ?? {};
    return this.kept.values ?? Array.from({ length: count }, () => ({ __type__: "update" }));
  },
  keep(more) {
    if (this.key) sessionStorage.setItem(this.key, JSON.stringify(Object.assign(this.kept, more)));
  },
  // A sample's words replace only blanks, or those of the sample before it.
  pick(sample, question, choices) {
    const before = this.kept?.sample ?? {};
    const isTyped = (text, offered) => Boolean(text?.trim()) && text !== offered;
    this.keep({ sample });
    if (isTyped(question, before.question)) return [question, choices];
    return [sample.question, isTyped(choices, before.choices) ? choices : sample.choices];
  },
};
