import {detail} from './detail.js';
import {$, bar, count, el, paged, redraw, tag} from './dom.js';
import {nodeTemplates, podTemplates} from './templates.js';

let state = {pods: [], nodes: []},
  stateTag = '',
  selected,
  shownDetail,
  selectNew;
const limits = {pods: {shown: 100}, nodes: {shown: 40}};
const keyOf = (pod) => pod && `${pod.namespace}/${pod.name}`;
const query = ({namespace, name}) => new URLSearchParams({namespace, name});

async function api(method, path, body, headers) {
  const reply = await fetch(`api/${path}`, {method, body, headers});
  if (!reply.ok && reply.status !== 304) throw new Error((await reply.text()).trim());
  return reply;
}

function say(box, error) {
  box.hidden = !error;
  box.textContent = error?.message ?? '';
}

// act makes a change, and shows its error in the box.
async function act(box, ...call) {
  try {
    await api(...call);
  } catch (error) {
    say(box, error);
    return false;
  }
  say(box);
  refresh();
  return true;
}

function matching(items, input, textOf) {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  return words.length
    ? items.filter((item) => words.every((word) => textOf(item).toLowerCase().includes(word)))
    : items;
}

function drawPods() {
  const pods = matching(state.pods, $('pod-search'), (p) => `${keyOf(p)} ${p.state} ${p.node ?? ''}`);
  paged($('pods'), pods, limits.pods, (p) => {
    const current = keyOf(p) === keyOf(selected);
    return el(
      'button.pod',
      {focusKey: keyOf(p), ariaCurrent: current ? 'true' : null, tabIndex: current ? 0 : -1, onclick: () => select(p)},
      el(
        'span.line',
        el('b.name', p.name),
        el('span.end'),
        p.warned && el('span.tag.warned', {title: 'It has warnings'}, '!'),
        tag(p.state),
      ),
      el('span.line.quiet', el('span.name', p.namespace), el('span.name.end', p.node)),
    );
  });
  if (!pods.length) $('pods').append(el('p.quiet', 'No pods.'));
  else if (!$('pods').querySelector('[aria-current]')) $('pods').firstChild.tabIndex = 0;
}

function drawNodes() {
  const podsOn = Map.groupBy(state.pods, (p) => p.node),
    winner = state.pods.find((p) => keyOf(p) === keyOf(selected))?.node;
  const nodes = matching(state.nodes, $('node-search'), (n) => `${n.name} ${n.os}/${n.arch}`);
  const use = (label, [used, size], unit, suffix) =>
    bar(label, `${+(used / unit).toFixed(1)} / ${+(size / unit).toFixed(1)}${suffix}`, [[used / size]]);
  // In a long list, the selected pod's node comes first.
  paged(
    $('nodes'),
    nodes.length > 8 ? nodes.toSorted((a, b) => (b.name === winner) - (a.name === winner)) : nodes,
    limits.nodes,
    (n) =>
      el(
        `div.card.${n.name === winner ? 'winner' : ''}`,
        el(
          'div.line',
          el('b.name', {title: n.name}, n.name),
          tag(n.arch || 'no architecture'),
          n.os && n.os !== 'linux' && tag(n.os),
          el('span.quiet.end', count(n.pods[0], 'pod')),
          el(
            'button.small.edits',
            {
              focusKey: `node ${n.name}`,
              ariaLabel: `Delete node ${n.name}`,
              title: 'Delete',
              onclick: () => act($('problem'), 'DELETE', `node?${new URLSearchParams({name: n.name})}`),
            },
            '×',
          ),
        ),
        use('CPU', n.cpu, 1000, ''),
        use('Memory', n.memory, 2 ** 30, ' Gi'),
        n.notes && el('p.quiet.wrap', n.notes.join(', ')),
        podsOn.has(n.name) &&
          paged(el('div.chips'), podsOn.get(n.name), {shown: 6}, (p) =>
            el('button.small', {focusKey: `on node ${keyOf(p)}`, onclick: () => select(p)}, p.name),
          ),
      ),
  );
  if (!nodes.length) $('nodes').append(el('p.quiet', 'No nodes.'));
}

async function drawDetail() {
  const pod = selected;
  const text = pod
    ? await api('GET', `pod?${query(pod)}`).then(
        (r) => r.text(),
        () => '',
      )
    : '';
  if (pod !== selected || text === shownDetail) return;
  shownDetail = text;
  redraw(() =>
    $('detail').replaceChildren(
      ...(text
        ? detail(JSON.parse(text), () => act($('problem'), 'DELETE', `pod?${query(pod)}`))
        : [el('p.quiet', 'Select a pod to see what each extender said about it.')]),
    ),
  );
}

function select(pod) {
  selected = pod;
  redraw(() => {
    drawPods();
    drawNodes();
  });
  drawDetail();
}

function draw() {
  document.body.classList.toggle('read-only', state.readOnly);
  $('mode').textContent = state.readOnly ? 'recorder' : 'simulator';
  const unplaced = state.pods.filter((p) => !p.node).length;
  $('status').textContent =
    `${count(state.nodes.length, 'node')} · ${count(state.pods.length, 'pod')} · ${unplaced.toLocaleString('en')} without a node${state.busy ? ' · scheduling…' : ''}`;
  $('warnings').replaceChildren(...(state.warnings ?? []).map((w) => el('li', w)));
  const added = selectNew && state.pods.find((p) => !selectNew.has(keyOf(p)));
  if (added) selectNew = null;
  select(
    added || (state.pods.find((p) => keyOf(p) === keyOf(selected)) ?? state.pods.find((p) => p.state !== 'Bound')),
  );
}

let timer,
  turn = 0,
  offline = false;
async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const reply = await api('GET', 'state', undefined, {'If-None-Match': stateTag});
    const next = reply.ok && (await reply.json());
    if (mine !== turn) return;
    if (offline) say($('problem'));
    offline = false;
    if (next) {
      state = {...next, pods: next.pods ?? [], nodes: next.nodes ?? []};
      stateTag = reply.headers.get('ETag');
      draw();
    }
  } catch (error) {
    offline = true;
    say($('problem'), new Error(`The server does not answer: ${error.message}`));
  }
  if (mine === turn) timer = setTimeout(refresh, state.busy ? 200 : 1500);
}

function freeName(prefix) {
  const names = [...state.pods, ...state.nodes].map((o) => o.name.split('-').slice(0, 2).join('-')),
    taken = new Set(names);
  for (let n = 1; ; n++) if (!taken.has(`${prefix}-${n}`)) return `${prefix}-${n}`;
}

function openEditor(title, hint, method, path, templates) {
  $('editor-title').textContent = title;
  $('editor-hint').textContent = hint;
  $('template-label').hidden = !templates;
  $('template').replaceChildren(...Object.keys(templates ?? {}).map((name) => el('option', name)));
  $('template').onchange = () => {
    $('text').value = templates ? templates[$('template').value](freeName) : state.config;
  };
  $('template').onchange();
  $('text').readOnly = state.readOnly;
  $('apply').onclick = async () => {
    if (state.readOnly) return;
    selectNew = templates === podTemplates && new Set(state.pods.map(keyOf));
    if (await act($('editor-error'), method, path, $('text').value)) $('editor').close();
    else showLine($('editor-error').textContent);
  };
  say($('editor-error'));
  $('editor').showModal();
  $('text').setSelectionRange(0, 0);
}

function showLine(message) {
  const [, line] = message.match(/(?:^manifest:|\bline )(\d+)/) ?? [],
    lines = $('text').value.split('\n');
  $('text').focus();
  if (!line) return;
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  $('text').setSelectionRange(start, start + (lines[line - 1] ?? '').length);
}

const anyYAML = 'Or paste any nodes, pods, workloads and PriorityClasses, such as the output of kubectl get -o yaml.';
$('add-pod').onclick = () => openEditor('Add pods', anyYAML, 'POST', 'objects', podTemplates);
$('add-node').onclick = () => openEditor('Add nodes', anyYAML, 'POST', 'objects', nodeTemplates);
$('open-config').onclick = () =>
  openEditor(
    'Scheduler configuration',
    state.readOnly ? 'The extenders that are recorded.' : 'Applying it schedules every pod again.',
    'PUT',
    'config',
  );
$('cancel').onclick = () => $('editor').close();
$('editor').onkeydown = (e) => {
  if (e.key === 'Enter' && (e.ctrlKey || e.metaKey)) $('apply').onclick();
};
$('rerun').onclick = () => act($('problem'), 'POST', 'rerun');
$('import').onclick = () => $('import-file').click();
$('import-file').onchange = async ({target}) => {
  if (target.files.length) await act($('problem'), 'PUT', 'snapshot', target.files[0]);
  target.value = '';
};
$('export').onclick = () =>
  api('GET', 'snapshot')
    .then((r) => r.blob())
    .then(
      (blob) => {
        el('a', {href: URL.createObjectURL(blob), download: 'kubemoor-snapshot.json'}).click();
      },
      (error) => say($('problem'), error),
    );
$('pod-search').oninput = drawPods;
$('node-search').oninput = drawNodes;
$('pods').onkeydown = (e) => {
  const next = {
    ArrowDown: e.target.nextSibling,
    ArrowUp: e.target.previousSibling,
    Home: $('pods').firstChild,
    End: $('pods').lastChild,
  }[e.key];
  if (!next) return;
  e.preventDefault();
  next.focus();
  if (next.matches('.pod')) next.click();
};
document.onkeydown = (e) => {
  if (e.key !== '/' || e.target.matches('input, textarea, select')) return;
  e.preventDefault();
  $('pod-search').focus();
};

const root = document.documentElement.dataset;
root.theme = localStorage.theme ?? '';
$('theme').onclick = () => {
  const dark = root.theme ? root.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = root.theme = dark ? 'light' : 'dark';
};
refresh();
