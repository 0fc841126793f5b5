// What a user or a model wrote reaches the page only as text, never as HTML.
const find = (selector) => document.querySelector(selector);
const element = (tag, textContent = '') => Object.assign(document.createElement(tag), { textContent });
const pathOf = (id) => `/runs/${encodeURIComponent(id)}`;
const say = (text) => find('#status').replaceChildren(text);

async function put(path, body) {
  try {
    const response = await fetch(path, { method: 'PUT', body: JSON.stringify(body) });
    if (!response.ok) say((await response.json()).message);
    return response.ok;
  } catch {
    say('The service is not answering. Try again.');
    return false;
  }
}

/** One passage for each model call. A call that is made again takes back its text with a `reset`. */
function follow(id) {
  const passages = new Map();
  const events = new EventSource(`${pathOf(id)}/events`);
  const asking = setInterval(() => showQuestions(id).catch(() => {}), 500);
  const stop = (text) => {
    events.close();
    clearInterval(asking);
    find('#questions').replaceChildren();
    say(text);
  };
  events.onopen = () => say('Working…');
  events.onerror = () =>
    events.readyState === EventSource.CLOSED ? stop('This run cannot be read.') : say('Reconnecting…');
  events.onmessage = (message) => {
    const { type, source, data } = JSON.parse(message.data);
    if (type === 'reset') return passages.get(source)?.replaceChildren();
    if (!passages.has(source)) {
      passages.set(source, element('p'));
      find('main').append(element('h2', data.speaker), passages.get(source));
    }
    passages.get(source).append(data.text);
  };
  events.addEventListener('end', (message) => {
    const { status, error } = JSON.parse(message.data);
    stop(error ?? `The run is ${status}.`);
  });
}

let shownQuestions;

async function showQuestions(runId) {
  const questions = await (await fetch(`${pathOf(runId)}/questions`)).text();
  // Drawing the same again would take the button from under the pointer.
  if (questions === shownQuestions) return;
  shownQuestions = questions;
  const rows = JSON.parse(questions).map(({ id, gateId, prompt }) => {
    const button = (label, isApproved) =>
      Object.assign(element('button', label), {
        onclick: () => put(`${pathOf(id)}/answer`, { gateId, isApproved }),
      });
    const row = element('p', prompt);
    row.append(button('Approve', true), button('Reject', false));
    return row;
  });
  find('#questions').replaceChildren(...rows);
}

find('form').onsubmit = async (event) => {
  event.preventDefault();
  const run = crypto.randomUUID();
  if (await put(pathOf(run), Object.fromEntries(new FormData(event.target))))
    location.search = new URLSearchParams({ run });
};

const run = new URLSearchParams(location.search).get('run');
if (run) follow(run);

const { provider, modelId } = await (await fetch('/model')).json();
find('#model').textContent =
  provider === 'scripted'
    ? 'Scripted model: these are fixed lines, and no language model is called.'
    : `Model: ${provider}, ${modelId}`;
