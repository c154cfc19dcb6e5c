// The box on each page. What is pasted is only ever shown as text, and is neither stored nor sent.
"use strict";

(() => {
  const PAUSE = 120;
  const QUOTED = 220;
  const top = new URL("..", document.currentScript.src);
  const box = document.querySelector("#lookup textarea");
  const results = document.getElementById("results");
  if (!box) return;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  const link = ({ page, anchor = "", title }) => element("a", { href: new URL(`${page}.html${anchor}`, top) }, title.replaceAll("`", ""));
  const aside = (...children) => element("p", { className: "aside" }, ...children);

  // The part of a long line that holds the needle.
  function quote({ line, needle }) {
    const start = line.length > QUOTED ? Math.max(line.indexOf(needle) - QUOTED / 4, 0) : 0;
    return "… ".repeat(start > 0) + line.slice(start, start + QUOTED) + " …".repeat(line.length > start + QUOTED);
  }

  const card = (result) =>
    element(
      "div",
      { className: "result" },
      link(result),
      result.operator && element("p", { className: "operator" }, "For your operator: ", link(result.operator)),
      aside(result.section),
      result.line && element("samp", {}, quote(result)),
    );

  function answer(text) {
    const { found, possible, similar, explained } = lookUp(LOOKUP_INDEX, text);
    const group = (heading, some) => (some.length ? [aside(heading), ...some.map(card)] : []);
    const parts = [
      ...(explained || possible.length ? [] : [aside("No known root error is in this text.")]),
      ...found.map(card),
      ...group(`Depending on the rest of the log, it can ${found.length ? "also " : ""}be:`, possible),
      ...group("Pages with similar words:", similar),
    ];
    const install = link({ page: "index", anchor: "#a-full-diagnosis", title: "Install it" });
    return [...parts, aside("For a diagnosis with your own values and release, run ", element("code", {}, "trt-triage build.log"), ". ", install, ".")];
  }

  // The index is large, so it is loaded when the box is first used.
  let loading;
  const load = () =>
    (loading ??= new Promise((onload, onerror) =>
      document.head.append(element("script", { src: new URL("assets/lookup-index.js", top), onload, onerror })),
    ));

  async function show() {
    try {
      await load();
    } catch {
      loading = undefined;
      return results.replaceChildren(aside("The index did not load. Check the connection, and type again."));
    }
    results.replaceChildren(...(box.value.trim() ? answer(box.value) : []));
    results.ariaBusy = "false";
  }

  let timer;
  box.addEventListener("focus", show, { once: true });
  box.addEventListener("input", () => {
    results.ariaBusy = "true";
    clearTimeout(timer);
    timer = setTimeout(show, PAUSE);
  });
})();
