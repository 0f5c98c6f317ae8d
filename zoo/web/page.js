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
