// Find pages for a pasted log by the catalogue's needles, or else by words. lookup.py writes the index.
// This only looks text up. Regexes, runs and releases are the command's business.
"use strict";

const lookUp = (() => {
  const ENDS = 2000; // The lines kept at each end of a long log. Between them, only errors are.
  const MOST_LINES = 8000;
  const LONGEST_LINE = 2000;
  const FEW_LINES = 3; // So short a paste lacks the lines that a needle's guards ask for.
  const MOST_PLACES = 8;
  const WRAPPED = 4;
  const [BEFORE, AFTER] = [40, 160];
  const SHOWN = 6;
  const RIVALS = 3;
  const CLOSE = 0.2;
  const NAMED = 10;

  const VERBOSE = /\[(V|VERBOSE)\]|\bVERBOSE:/;
  const ERROR = /\[[EF!]\]|error|fail|assert|fatal|exception|abort/i;
  const WARNING = /\[W\]|\bWARN(ING)?\b/;
  const PREFIX = /^\[[^\]]{1,30}\] ?\[/;
  const RANK = { cause: 0, symptom: 1, "follow-on": 3, warning: 4, harmless: 5 };

  const isFailure = (hit) => RANK[hit.pattern.role] <= RANK.symptom;
  const names = (text) => text.match(/[A-Za-z]\w+/g) ?? [];
  const words = (text) =>
    new Set(names(text.toLowerCase()).flatMap((name) => [name, ...name.split("_")]).map((word) => word.replace(/(?<=\w{3})s$/, "")));
  const byKeys = (keys) => (a, b) => {
    const [left, right] = [keys(a), keys(b)];
    return left.map((key, at) => key - right[at]).find(Boolean) ?? 0;
  };

  function readLines(pasted) {
    const plain = pasted.replace(/\x1b?\[[\d;]+m/g, "").replace(/[“”]/g, '"').replace(/[‘’]/g, "'");
    const lines = plain
      .split(/[\r\n]+/)
      .map((text) => text.slice(0, LONGEST_LINE).replace(/\s+/g, " ").trim())
      .filter((text) => text && !VERBOSE.test(text));
    return lines.filter((text, at) => at < ENDS || at >= lines.length - ENDS || ERROR.test(text)).slice(0, MOST_LINES);
  }

  // Lines are joined, so that a needle which wrapping has split is found.
  class Log {
    constructor(pasted) {
      this.lines = readLines(pasted);
      this.text = this.lines.join(" ");
      let end = 0;
      this.ends = this.lines.map((line) => (end += line.length + 1));
    }

    has = (text) => this.text.includes(text);

    around = (line, before, after) => this.lines.slice(Math.max(line - before, 0), line + after + 1).join(" ");

    // A line, with those around it that wrapping may have cut off: they have no prefix.
    message(line) {
      const wrapped = (at) => at < this.lines.length && !PREFIX.test(this.lines[at]);
      let after = 0;
      while (after < WRAPPED && wrapped(line + after + 1)) after++;
      return this.around(line, Number(wrapped(line)), after);
    }

    *linesWith(text) {
      for (let count = 0, from = 0; count < MOST_PLACES; count++) {
        const at = this.text.indexOf(text, from);
        if (at < 0) return;
        const line = this.ends.findIndex((end) => end > at);
        from = this.ends[line];
        yield line;
      }
    }
  }

  // How much of a needle's other text is there. Below zero where a part is missing.
  const amount = (parts, text) =>
    parts.reduce((sum, part) => {
      if (typeof part === "string") return sum + (text.includes(part) ? part.length : -Infinity);
      return sum + Math.max(...part.map((choice) => amount(choice, text)));
    }, 0);

  // How alike two lines are around a needle, from 0 to 1, whatever their numbers.
  function likeness(a, b, needle) {
    const [left, right] = [a, b].map((line) => {
      const at = line.indexOf(needle);
      const text = line.slice(Math.max(at - BEFORE, 0), at + AFTER).replace(/\d+/g, "0");
      return new Set(Array.from(text, (_, start) => text.slice(start, start + 3)));
    });
    return (2 * [...left].filter((part) => right.has(part)).length) / (left.size + right.size);
  }

  function hitAt(log, pattern, needle, line) {
    const near = log.message(line);
    const named = needle.names && new Set(names(log.around(line, 25, 25)));
    const guards = [...(needle.names ?? []).map((any) => any.some((name) => named.has(name))), ...(needle.with ?? []).map((any) => any.some(log.has))];
    const beside = amount(needle.beside ?? [], near);
    return {
      pattern,
      needle,
      line,
      whole: beside >= 0 && !needle.without?.some(log.has) && (!needle.status || /cuda/i.test(near)),
      guarded: guards.every(Boolean),
      guards: guards.filter(Boolean).length,
      length: Math.max(needle.text.length, beside),
      likeness: Math.max(0, ...(needle.examples ?? []).map((example) => likeness(example, log.lines[line], needle.text))),
    };
  }

  // Of the needles on one line, the best is the one whose own example is most like it.
  const fit = (hit) => hit.likeness + 0.15 * hit.guards + 0.003 * hit.length;
  const byFit = byKeys((hit) => [
    !(hit.whole && hit.guarded),
    !hit.whole,
    Boolean(hit.needle.status) + 2 * (hit.pattern.role === "follow-on"),
    hit.pattern.role === "symptom",
    -fit(hit),
  ]);

  // Errors in the order of the log, since a cause is printed first; then closing lines and warnings.
  function ranked(log, hits) {
    const sure = hits.filter((hit) => hit.whole && hit.guarded).sort(byFit);
    const consequences = new Set(sure.flatMap((hit) => hit.pattern.explains ?? []));
    const best = new Map();
    for (const hit of sure) if (!best.has(hit.line) || consequences.has(best.get(hit.line).pattern.page)) best.set(hit.line, hit);
    const rank = (hit) => {
      const doubtful = consequences.has(hit.pattern.page) || WARNING.test(log.lines[hit.line]);
      return isFailure(hit) && doubtful ? 2 : RANK[hit.pattern.role];
    };
    return [...best.values()].sort(byKeys((hit) => [rank(hit), hit.line]));
  }

  function result(index, log, hit, hits) {
    const { pattern } = hit;
    const found = { page: pattern.page, ...index.pages[pattern.page], line: log.lines[hit.line], needle: hit.needle.text };
    const shown = pattern.cases?.find((each) => each.clues.some(log.has));
    if (shown) Object.assign(found, { title: shown.title, anchor: `#case-${shown.number}` });
    if (pattern.byOperator) {
      const own = hits.filter((other) => other.pattern === pattern).map((other) => other.line);
      const clues = (pattern.clues ?? []).flatMap((clue) => [...log.linesWith(clue)]);
      const nearest = [...own, ...clues].sort(byKeys((line) => [Math.abs(line - hit.line)]));
      // A name after a slash is part of a node's name.
      const named = nearest.flatMap((line) => log.lines[line].match(/(?<![\w/])[A-Za-z]\w+/g) ?? []);
      const name = named.map((word) => word.replace(/^(check|import)(?=[A-Z])/, "")).find((word) => Object.hasOwn(index.operators, word));
      if (name) found.operator = { page: index.operators[name], ...index.pages[index.operators[name]] };
    }
    return found;
  }

  // A word counts for more where it is rare, and in a title. No word is required.
  function byWords(index, query) {
    index.words ??= Object.entries(index.pages).map(([page, each]) => ({ page, fields: [each.title, each.keywords, each.text].map(words) }));
    const scores = new Map();
    for (const word of [...words(query)].slice(0, 80)) {
      const having = index.words.filter(({ fields }) => fields.some((field) => field.has(word)));
      const rarity = Math.log(index.words.length / having.length);
      for (const { page, fields } of having) {
        const weight = fields.reduce((sum, field, at) => sum + (field.has(word) ? [6, 5, 3][at] / Math.log(8 + field.size) : 0), 0);
        // A page that is named for the word, as an operator's is, comes before those that mention it.
        const named = page.toLowerCase().endsWith(`/${query.toLowerCase()}`);
        scores.set(page, (scores.get(page) ?? 0) + rarity * (weight + NAMED * named));
      }
    }
    return [...scores].sort((a, b) => b[1] - a[1]).map(([page]) => ({ page, ...index.pages[page] }));
  }

  // `found` have their own words in the text. `possible` fit a line too, given more of the log. `similar` are guesses.
  return function lookUp(index, pasted) {
    const log = new Log(pasted);
    const hits = index.patterns.flatMap((pattern) =>
      pattern.needles.flatMap((needle) => [...log.linesWith(needle.text)].map((line) => hitAt(log, pattern, needle, line))),
    );
    const sure = ranked(log, hits);
    const short = log.lines.length <= FEW_LINES;
    const explained = sure.some(isFailure);
    const close = (hit) => isFailure(hit) && hit.line === sure[0].line && fit(hit) > fit(sure[0]) - CLOSE;
    const rivals = hits.filter((hit) => hit.whole && (short || hit.guarded) && (explained ? close(hit) : short));
    // The page of a closing line is for a log that lacks the reason.
    const shown = sure.filter((hit) => !explained || hit.pattern.role !== "follow-on");

    const seen = new Set();
    const fresh = (results, most) => results.filter(({ page }) => !seen.has(page) && seen.add(page)).slice(0, most);
    const pages = (some, most) => fresh(some.map((hit) => result(index, log, hit, hits)), most);
    const answer = { found: pages(shown, SHOWN), possible: pages(rivals.sort(byFit), RIVALS), similar: [], explained };
    if (!explained) {
      const unknown = log.lines.filter((line, at) => !sure.some((hit) => hit.line === at));
      const query = short ? unknown : unknown.filter((line) => ERROR.test(line)).slice(0, 2);
      answer.similar = fresh(byWords(index, query.join(" ")), SHOWN);
    }
    return answer;
  };
})();
