// Joins the panels, and has the buttons of the header.
import {detail} from './detail.js';
import {$, el, render} from './dom.js';
import {editors, openEditor} from './editor.js';
import {moveInPodList, nodeList, podList} from './lists.js';
import {count, number} from './parts.js';
import {act, api, onChange, redraw, refresh, view} from './store.js';

function status({nodes, pods, busy}) {
  const unplaced = pods.filter((pod) => !pod.node).length;
  const parts = [count(nodes.length, 'node'), count(pods.length, 'pod'), `${number(unplaced)} without a node`];
  return [...parts, ...(busy ? ['scheduling…'] : [])].join(' · ');
}

function notice(text, id, label, path) {
  return el('p.notice', {key: id}, el('span', text), el('button', {id, onclick: () => act('POST', path)}, label));
}

function notices({pods, busy, readOnly, canUndo}) {
  const waiting = busy || readOnly ? 0 : pods.filter((pod) => pod.state === 'Waiting').length;
  const paused = `Scheduling is paused, with ${count(waiting, 'pod')} waiting: restoring a snapshot calls no extender.`;
  return [
    waiting > 0 && notice(paused, 'continue', 'Continue', 'continue'),
    canUndo && notice(view.deleted || 'Something was deleted.', 'undo', 'Undo', 'undo'),
  ];
}

function dismiss() {
  view.problem = '';
  redraw();
}

function problem() {
  const text = view.offline || view.problem;
  return [
    text && el('span', text),
    text && !view.offline && el('button', {id: 'dismiss', onclick: dismiss}, 'Dismiss'),
  ];
}

function draw() {
  const {state} = view;
  document.body.classList.toggle('read-only', Boolean(state.readOnly));
  render($('mode'), [new Text(state.readOnly ? 'recorder' : 'simulator')]);
  render($('status'), [new Text(status(state))]);
  $('problem').hidden = !view.offline && !view.problem;
  render($('problem'), problem());
  render($('notices'), notices(state));
  render(
    $('warnings'),
    (state.warnings ?? []).map((warning) => el('li', warning)),
  );
  render($('pods'), podList());
  render($('nodes'), nodeList());
  render($('detail'), detail());
}

function confirmImport(file) {
  const {nodes, pods} = view.state;
  if (nodes.length + pods.length === 0) {
    return true;
  }
  const present = `${count(nodes.length, 'node')} and ${count(pods.length, 'pod')}`;
  $('question-text').textContent = `Importing ${file.name} replaces the configuration, and the present ${present}.`;
  $('question').returnValue = '';
  $('question').showModal();
  return new Promise((resolve) => {
    $('question').onclose = () => resolve($('question').returnValue === 'replace');
  });
}

async function importFile({target}) {
  const [file] = target.files;
  if (file && (await confirmImport(file)) && !(await act('PUT', 'snapshot', file))) {
    view.problem = `${file.name} was not imported: ${view.problem}`;
    redraw();
  }
  target.value = '';
}

async function exportFile() {
  try {
    const blob = await (await api('GET', 'snapshot')).blob();
    el('a', {href: URL.createObjectURL(blob), download: 'kubemoor-snapshot.json'}).click();
  } catch (error) {
    view.problem = error.message;
    redraw();
  }
}

function switchTheme() {
  const {theme} = document.documentElement.dataset;
  const isDark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = isDark ? 'light' : 'dark';
  document.documentElement.dataset.theme = localStorage.theme;
}

$('add-pod').onclick = () => openEditor(editors.pods);
$('add-node').onclick = () => openEditor(editors.nodes);
$('open-config').onclick = () => openEditor(editors.config);
$('rerun').onclick = () => act('POST', 'rerun');
$('import').onclick = () => $('import-file').click();
$('import-file').onchange = importFile;
$('replace').onclick = () => $('question').close('replace');
$('keep').onclick = () => $('question').close();
$('export').onclick = exportFile;
$('theme').onclick = switchTheme;
$('pod-search').oninput = redraw;
$('node-search').oninput = redraw;
$('pods').onkeydown = moveInPodList;
document.onkeydown = (event) => {
  if (event.key === '/' && !event.target.matches('input, textarea, select')) {
    event.preventDefault();
    $('pod-search').focus();
  }
};

document.documentElement.dataset.theme = localStorage.theme ?? '';
onChange(draw);
refresh();
