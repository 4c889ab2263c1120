addEventListener("click", ({ target }) => {
  const heading = target.closest(".trials th");
  if (!heading) return;
  const sign = heading.ariaSort == "ascending" ? -1 : 1, body = heading.closest("table").tBodies[0];
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = row => row.cells[heading.cellIndex].textContent;
  const order = (a, b) => !a - !b || sign * (isNaN(a - b) ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  body.append(...[...body.rows].sort((a, b) => order(text(a), text(b))));
});
