import {bar, count, el, paged, tag} from './dom.js';

const time = (ns = 0) => `${Number((ns / 1e6).toPrecision(3)).toLocaleString('en')} ms`;
const chips = (names) => paged(el('div.chips'), names, {shown: 12}, (name) => el('span.chip', name || '(no name)'));
const heading = (title, note) => el('div.line', el('h3', title), el('span.quiet.end', note));

function refusals(refused = []) {
  const groups = [...Map.groupBy(refused, (r) => r.reason)].sort((a, b) => b[1].length - a[1].length);
  return (
    groups.length > 0 &&
    paged(el('div.stack'), groups, {shown: 6}, ([reason, list]) =>
      el(
        'div.refusal',
        el('span.wrap', el('b', `${list.length.toLocaleString('en')} refused: `), reason || 'no reason was given'),
        chips(list.map((r) => r.node)),
      ),
    )
  );
}

function call(c, winner) {
  const passed = c.passed ?? [],
    offered = count(c.offered, 'node');
  const parts = [c.error && el('p.error', c.error)];
  let note = offered;
  if (c.verb === 'filter') {
    note = `${passed.length.toLocaleString('en')} of ${offered} passed`;
    parts.push(
      refusals(c.refused),
      passed.length > 0 &&
        el('div.refusal.passed', el('b', `${passed.length.toLocaleString('en')} passed`), chips(passed)),
    );
  } else if (c.verb === 'prioritize') {
    note = `${offered}, weight ${c.weight}`;
    const scores = (c.scores ?? []).toSorted((a, b) => b.score - a.score || (b.node === winner) - (a.node === winner));
    parts.push(paged(el('div'), scores, {shown: 8}, (s) => bar(s.node, s.score, [[s.score / 10]], s.node === winner)));
  } else if (c.verb === 'preempt') {
    const kept = Object.entries(c.victims ?? {});
    note = `${kept.length} of ${offered} kept`;
    parts.push(chips(kept.map(([node, v]) => `${node}: ${count(v?.Pods?.length ?? 0, 'victim')}`)));
  } else {
    note = `to ${c.node}`;
  }
  return [heading(c.verb, `${note} · ${time(c.duration)}`), ...parts];
}

function ranking({ranking: ranks, node}) {
  const most = Math.max(1, ...ranks.map((r) => r.own + r.extenders));
  return el(
    'div.card',
    heading('Total points', 'the scheduler’s own in grey, then the extenders’'),
    el(
      'div',
      ranks.map((r) =>
        bar(r.node, r.own + r.extenders, [[r.own / most, 'own'], [r.extenders / most]], r.node === node),
      ),
    ),
  );
}

let definitionOpen = false;

export function detail({result: r, yaml}, onDelete) {
  const definition = el(
    'details',
    {
      id: 'definition',
      open: definitionOpen,
      ontoggle() {
        definitionOpen = this.open;
      },
    },
    el('summary', {focusKey: 'definition'}, 'Resource definition and annotations'),
    el('pre', yaml),
  );
  return [
    el(
      'div.line',
      el('h2.name', el('span.quiet', `${r.namespace} / `), r.name),
      tag(r.state),
      el('button.edits.end', {id: 'delete-pod', focusKey: 'delete-pod', onclick: onDelete}, 'Delete'),
    ),
    el(
      'p.wrap',
      {id: 'verdict'},
      r.node && [el('span', 'On '), el('b', r.node), r.reason ? ': ' : ''],
      r.reason,
      r.duration > 0 && el('span.quiet', ` · ${time(r.duration)}`),
    ),
    el(
      'ul.warnings',
      [...(r.warnings ?? []), ...(r.shortened ? ['the history has cut this result to 20 entries a list'] : [])].map(
        (w) => el('li', w),
      ),
    ),
    r.refused && el('div.card', heading('The scheduler’s own filters', ''), refusals(r.refused)),
    ...[...Map.groupBy(r.calls ?? [], (c) => c.extender)].map(([name, calls]) =>
      el(
        'div.card',
        el('p.quiet.wrap', 'Extender ', el('code', name)),
        calls.flatMap((c) => call(c, r.node)),
      ),
    ),
    !r.calls && el('p.quiet', r.state === 'Bound' ? 'It came with its node.' : 'No extender has been asked about it.'),
    r.ranking && ranking(r),
    definition,
  ].filter(Boolean);
}
