// Swagger UI would carry an edited form over as the JSON body, in a shape of its own that no route takes.
document.addEventListener("change", ({ target }) => {
  if (!target.matches(".body-param-content-type select")) return;
  const pathMethod = [target.closest(".opblock").querySelector("[data-path]").dataset.path, "post"];
  ui.oas3Actions.setRequestBodyValue({ value: undefined, pathMethod });
}, true);
