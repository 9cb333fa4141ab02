import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import t from 'tap';
import { puppet } from '../../fixtures/a2a/agents.js';
import { serve } from '../../fixtures/a2a/sdk-client.js';
import { rawServer } from '../../fixtures/agents/server.js';
import { ROOT, until } from '../../support/index.js';
import { save, set } from '../workflow/support.js';

const skip = process.platform === 'win32' && 'there is no ulimit';

t.test(
  'what is first used while descriptors are short fails clearly, and works later',
  { skip },
  async (t) => {
    const { agent, runs } = puppet();
    const { server } = await serve(t, agent);
    // From another origin, so that no idle connection is left for a cancel to use.
    const card = await (await fetch(`${server.url}/.well-known/agent-card.json`)).text();
    const cardUrl = await rawServer(t, (_, response) => response.end(card));
    const file = save(t, { steps: [set('most', '{{ Math.max(1, 2) }}')] });
    const program = [process.execPath, 'test/fixtures/shared/no-descriptors.js', file, cardUrl];
    const running = promisify(execFile)('sh', ['-c', 'ulimit -n 256; exec "$@"', '-', ...program], {
      cwd: ROOT,
    });
    until(() => runs[0]).then((run) => run.say('Waiting.'));
    const report = JSON.parse((await running).stdout);

    t.match(report, {
      model: [/in 2 tries: Too many files are open \(EMFILE\).*Try again later/, /HTTP 418/],
      mcp: [/EMFILE/, /Error POSTing/],
      serveAgent: [/EMFILE/, /^http:/],
      remoteAgent: [/EMFILE/, /^hi$/],
      metrics: [/EMFILE/, /^overtree_status/m],
      expression: [/In {{ Math.max\(1, 2\) }}: Too many files are open/, /^2$/],
    });
    t.match(report.interrupted, /ran out while a package was loading/, 'it is not called a missing package');
    t.ok(runs[0].ctx.signal.aborted, 'a cancel that found no descriptor is sent later');
  },
);
