// The application's copy of the OpenTelemetry API is not always overtree's.
import t from 'tap';
import { application, EXPECTED, NEWER } from './support.js';

const OFF = { OTEL_METRICS_EXPORTER: 'none', OTEL_LOGS_EXPORTER: 'none' };

for (const { api, sdk, ours, options = {} } of [
  { api: '1.4.1', sdk: '0.41.2', ours: '1.10.0' },
  { api: '1.9.0', sdk: '0.205.0', ours: '1.10.0' },
  { api: '1.10.0', sdk: '0.302.0', ours: '1.9.0', options: NEWER },
]) {
  t.test(`with API ${api} and SDK ${sdk}, beside overtree's ${ours}`, options, async (t) => {
    const app = await application(t, ['shared', 'esm', 'tracing'], {
      packages: [
        `@opentelemetry/api@${api}`,
        `@opentelemetry/sdk-node@${sdk}`,
        `ours@npm:@opentelemetry/api@${ours}`,
      ],
      node: options.node,
    });
    const nested = 'node_modules/overtree/node_modules/@opentelemetry';
    await app.run(`rm -rf ${nested} && mkdir -p ${nested} && mv node_modules/ours ${nested}/api`);
    const { stdout } = await app.run('node src/main.js', { env: OFF });
    t.equal(stdout, 'request > traced > query\n'.repeat(3) + EXPECTED);
  });
}
