// What a reader would find amiss on the open page, in words: in its "layout" or its "colours".
(aspect => {
  const faults = new Set(), all = selector => [...document.querySelectorAll(selector)];
  const fault = (what, at) =>
    faults.add(`${what} in #${at.closest("[id]")?.id}: ${at.textContent.trim().slice(0, 40)}`);
  all("details").forEach(each => (each.open = true));

  function layout() {
    for (const box of [document.documentElement, ...all(".scroll")])
      if (box.scrollWidth > box.clientWidth + 1) fault("needs a swipe", box);
    const omitted = matchMedia("print").matches ? ".screen *" : ":not(*)";
    for (const cell of all(`tbody :is(th, td):not(${omitted})`)) {
      const isRepeated = cell.matches(".group td");
      if (!cell.textContent.trim() || isRepeated) continue;
      if (!cell.checkVisibility() || cell.getBoundingClientRect().right > innerWidth) fault("hidden", cell);
      if (cell.scrollWidth > cell.clientWidth + 1) fault("overrun", cell);
      const table = cell.closest("table.stacked");
      const head = table?.tHead.rows[0].cells[cell.cellIndex].textContent.trim();
      if (head && !cell.matches("[colspan], .group *") && getComputedStyle(table).display == "block") {
        const label = getComputedStyle(cell, "::before").content.replace(/["\s]/g, "");
        if (!label.startsWith(head.replace(/\s/g, "")) && !cell.querySelector(".status")) fault("no head", cell);
      }
    }
    for (const row of all(`tbody tr:not(${omitted})`))
      if (!row.innerText.trim()) fault("blank row", row);
    for (const link of all("a[href^='#']"))
      if (all(`[id="${link.hash.slice(1)}"]`).length != 1) fault("leads nowhere", link);
  }

  function colours() {
    // WCAG's contrast: 4.5 for text, and 3 for a chart's lines.
    const light = colour => {
      const [r, g, b] = colour.match(/[\d.]+/g).map(c => ((c / 255 + 0.055) / 1.055) ** 2.4);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = at => {
      const colour = getComputedStyle(at).backgroundColor;
      return colour.startsWith("rgba") ? behind(at.parentElement) : colour;
    };
    const contrast = (at, ink, least) => {
      const ratio = light(getComputedStyle(at)[ink]) / light(behind(at));
      if (Math.max(ratio, 1 / ratio) < least) fault(`faint ${getComputedStyle(at)[ink]}`, at);
    };
    for (const at of all("body *"))
      if ([...at.childNodes].some(node => node.data?.trim()) && at.checkVisibility())
        contrast(at, at instanceof SVGElement ? "fill" : "color", 4.5);
    all("polyline").forEach(line => contrast(line, "stroke", 3));
    const isDark = light(behind(document.querySelector(".sheet"))) < 0.2;
    if (isDark != matchMedia("(prefers-color-scheme: dark)").matches) faults.add("wrong scheme");
  }

  ({layout, colours})[aspect]();
  return [...faults];
})
