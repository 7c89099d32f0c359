// Unticked glyphs are listed in the field that drops them, and the type pad says which characters its font lacks.
document.addEventListener("input", ({ target }) => {
  const dropped = document.querySelector("#dropped :is(input, textarea)"), boxes = [...document.querySelectorAll(".glyphs input")];
  if (boxes.includes(target)) {
    dropped.value = boxes.filter(box => !box.checked).map(box => box.value).join("");
    dropped.dispatchEvent(new Event("input", { bubbles: true }));
  } else if (target === dropped) {
    boxes.forEach(box => box.checked = !dropped.value.includes(box.value));
  } else if (target.dataset.known) {
    const typed = new Set(target.value.normalize().replace(/\s/g, ""));
    const lacking = [...typed].filter(character => !target.dataset.known.includes(character)).join("");
    document.querySelector("#lacking").textContent = lacking && `The font lacks: ${lacking}`;
  }
});
