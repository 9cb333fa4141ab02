// Stands in for a model: a local server that speaks OpenAI's streaming format and follows a script.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * `script({ tools, turn, results })` gives a text, or a list of `[tool, arguments]`. `delayMs` comes before each
 * piece of a reply.
 */
export async function scriptedServer(script, delayMs = 10) {
  const server = createServer((req, res) => answer(req, res, script, delayMs).catch(() => res.destroy()));
  server.keepAliveTimeout = 60_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(req, res, script, delayMs) {
  const { messages, tools = [] } = await json(req);
  const reply = script({
    tools: tools.map((tool) => tool.function.name),
    turn: messages.filter(({ role }) => role === 'assistant').length,
    results: messages.filter(({ role }) => role === 'tool').map(({ content }) => content),
  });
  const isText = typeof reply === 'string';
  const deltas = isText
    ? reply.split(/(?<= )/).map((content) => ({ content }))
    : reply.map(([name, input], index) => ({
        tool_calls: [
          {
            index,
            id: `call_${messages.length}_${index}`,
            function: { name, arguments: JSON.stringify(input) },
          },
        ],
      }));

  const send = (chunk) => res.write(`data: ${JSON.stringify(chunk)}\n\n`);
  res.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const delta of deltas) {
    await sleep(delayMs);
    send({ choices: [{ delta }] });
  }
  send({ choices: [{ delta: {}, finish_reason: isText ? 'stop' : 'tool_calls' }] });
  res.end('data: [DONE]\n\n');
}
